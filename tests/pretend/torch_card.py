"""The real torch runner, with a device that computes on the CPU but is as strict as CUDA.

An operation that mixes its tensors with the CPU's raises, and so does `numpy()` on one of them.
"""

import sys

import torch
from serving import log, real_runner, serve
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("card")
torch.__future__.set_swap_module_params_on_conversion(True)  # `to` then keeps ties, as for CUDA
CARD, aten = torch.device("card:0"), torch.ops.aten
MAY_MIX = (aten.copy_, aten._to_copy, aten.index, aten.index_put_, aten.index_put)


class OnCard(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        own = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=CARD
        )
        own.held = held
        return own

    def tolist(self):
        return self.held.tolist()

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return dispatch(operation, arguments, keywords or {})


def dispatch(operation, arguments, keywords):
    tensors = [own for own in tree_leaves((arguments, keywords)) if isinstance(own, torch.Tensor)]
    has_card, wanted = any(isinstance(own, OnCard) for own in tensors), keywords.get("device")
    if not has_card and getattr(wanted, "type", "") != "card":
        return operation(*arguments, **keywords)
    strays = [own for own in tensors if not isinstance(own, OnCard) and own.dim()]
    if has_card and strays and operation.overloadpacket not in MAY_MIX:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")

    def on_the_cpu(own):
        is_card = isinstance(own, torch.device) and own.type == "card"
        return own.held if isinstance(own, OnCard) else torch.device("cpu") if is_card else own

    result = operation(*tree_map(on_the_cpu, arguments), **tree_map(on_the_cpu, keywords))
    if operation._schema.is_mutable:
        return keywords.get("out", arguments[0])
    if wanted and wanted.type != "card":
        return result
    return tree_map_only(torch.Tensor, OnCard, result)


class Card(TorchDispatchMode):
    """For the operations that make a tensor from nothing."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        return dispatch(operation, arguments, keywords or {})


def by_way_of_the_cpu(make):
    """`torch.tensor` makes its result below the reach of `Card`."""

    def made(data, dtype=None, device=None, **keywords):
        device = device or getattr(data, "device", None) or torch.empty(0).device
        return make(data, dtype=dtype, device="cpu", **keywords).to(device)

    return made


def make_runner():
    torch.tensor, torch.as_tensor = map(by_way_of_the_cpu, (torch.tensor, torch.as_tensor))
    real = type(real_runner())
    model = sys.modules["weightferry_runners.child.base"].Model
    as_built = model.__init__
    model.__init__ = lambda self, module, spec, device, dtype="float32": as_built(
        self, module, spec, device.replace("cuda", "card"), dtype
    )

    class WithCard(real):
        def hello(self):
            return {"version": torch.__version__, "cuda": True}

        def device_of(self, model, output):
            return super().device_of(model, output).replace("card", "cuda")

        def release(self):
            log("free")
            return True

    return WithCard()


with Card():
    serve(make_runner)
