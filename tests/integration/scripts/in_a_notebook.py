"""`FRAMEWORK MODELS.py FOLDER`: uses the Python API on live objects, beside torch or by itself.

It prints what it saw. weightferry's own packages come last on the path, as if installed here.
"""

import json
import os
import runpy
import sys
import warnings

sys.path += json.loads(os.environ["OUR_PATH"])
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402

import weightferry  # noqa: E402

kind, models, folder = sys.argv[1], runpy.run_path(sys.argv[2]), sys.argv[3]
image, seen = np.random.default_rng(0).standard_normal((4, 3, 10, 10), "f4"), {}


def fails(work):
    try:
        work()
    except weightferry.ConverterError as error:
        return error
    return None


def trained_in_torch():
    import torch

    model = models["in_torch"]()
    for tensor in model.state_dict().values():
        tensor.copy_(
            torch.rand(tensor.shape) - 0.5 if tensor.ndim > 1 else torch.rand(tensor.shape) + 0.5
        )
    return model


def snapshot(model):
    values = {name: tensor.float().tolist() for name, tensor in model.state_dict().items()}
    tensors = [(p.data_ptr(), p.dtype, p.requires_grad, p.grad) for p in model.parameters()]
    return values, tensors, [module.training for module in model.modules()]


def gradients_in_paddle(model):
    return [None if p.grad is None else p.grad.tolist() for p in model.parameters()]


def outputs_of(model, variables=None):
    """By the framework itself, in evaluation mode."""
    last = np.moveaxis(image, 1, -1)
    if kind == "linen":
        return model.apply(variables, last, train=False)
    if kind in ("keras", "tfkeras"):
        return model(last)
    model.set_train(False) if kind == "mindspore" else model.eval()
    if kind == "nnx":
        return model(last)
    if kind == "mlx":
        return model(sys.modules["mlx.core"].array(last))
    library = sys.modules[kind]
    return model((library.to_tensor if kind == "paddle" else library.Tensor)(image)).numpy()


import torch  # noqa: E402

source, target = trained_in_torch(), models[f"in_{kind}"]()
x = torch.tensor(image)
before = snapshot(source)
if kind != "linen":
    seen["fresh target fails"] = isinstance(
        fails(lambda: weightferry.assert_parity(source, target, inputs=x)), AssertionError
    )
report = weightferry.copy_weights(source, target, inputs=x)
held = (target, report.variables) if kind == "linen" else target
if kind == "paddle":
    target.eval()
    target(sys.modules[kind].to_tensor(image)).sum().backward()
    gradients = gradients_in_paddle(target)
parity = weightferry.assert_parity(source, held, inputs=x, steps=2)
if kind == "paddle":
    seen["gradients are as they were"] = gradients_in_paddle(target) == gradients
seen["draws"] = "<svg" in parity._repr_html_() and "Proved" in report._repr_html_()
seen["trains alike"] = parity.level == "backward"
seen["source is as it was"] = snapshot(source) == before
seen["settings are as they were"] = not torch.are_deterministic_algorithms_enabled()
wanted = source.eval()(x).detach().numpy()
seen["same outputs"] = bool(np.allclose(outputs_of(target, report.variables), wanted, atol=1e-5))

again = trained_in_torch()
weightferry.copy_weights(
    held, again, inputs=np.moveaxis(image, 1, -1) if kind not in ("paddle", "mindspore") else image
)
seen["comes back"] = not weightferry.diff(again, source.state_dict())["changed"].keys() - {
    "norm.num_batches_tracked"
}
seen["is inspected"] = weightferry.inspect(held).parameters == 339
weightferry.save(held, f"{folder}/saved.safetensors")
seen["is saved"] = len(weightferry.load(f"{folder}/saved.safetensors")) == 11

other = trained_in_torch()
other.norm.eps, before = 0.5, snapshot(other)
error = fails(lambda: weightferry.copy_weights(held, other, target_inputs=x))
seen["a difference is told"] = "epsilon" in error.differences[0]["cause"]
seen["a target that differs is as it was"] = snapshot(other) == before

narrow = trained_in_torch().bfloat16()
before = snapshot(narrow)
weightferry.copy_weights(narrow, models[f"in_{kind}"](), inputs=x.bfloat16())
weightferry.convert(narrow.state_dict(), f"{folder}/narrow.safetensors")
stored = weightferry.load(f"{folder}/narrow.safetensors")["head.weight"]
seen["bfloat16"] = snapshot(narrow) == before and stored.dtype.name == "bfloat16"
seen["bfloat16"] &= stored.astype("f4").tolist() == before[0]["head.weight"]
print("RESULT", json.dumps(seen))
