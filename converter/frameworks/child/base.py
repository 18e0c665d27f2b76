"""What every runner does, whatever its framework: build, assign and call a model."""

from __future__ import annotations

import fnmatch
import gc
import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any

import numpy as np

from .arrays import StoredArrays, are_equal, widened
from .building import argument, construct, executed, library_of, resolve
from .code_places import ModelCode, noting_origins
from .folders import OpensFolders
from .forms import Example, filled
from .messages import IS_ALONE, ON_A_GPU, Form, ModelSpec, OutputPath, Reply
from .results import outputs_in
from .trainable import Trainable

Array = Any
Named = dict[str, Any]  # a model's variables, or a call's keywords
Arguments = tuple[list[Any], Named]
Record = Callable[[Any, Any], None]  # a layer's first input, and its output
# To see where a library loads a tensor, that is given a number from here on. No initial value is
# near it, and float32 counts on from it exactly.
FIRST_MARK = 100_000.5
_MANY_MODULES = 100
_MODES = ("training", "_training", "_phase")
IS_FOR_A_GPU = ON_A_GPU in os.environ  # any other runner must leave the GPUs alone


class Model:
    """A built model, with what the runner has found out about it."""

    def __init__(self, module: Any, spec: ModelSpec, device: str, dtype: str = "float32") -> None:
        self.module, self.spec, self.device, self.dtype = module, spec, device, dtype
        self.variables: Named = {}  # by the file's names
        # A written model lists the tensors that the source's class has no place for either.
        self.ignored_weights = getattr(type(module), "ignored_weights", ())
        self.outlines: Named = {}  # of the file's tensors, where a library has loaded them
        self.layers: dict[Any, Any] = {}  # a runner's own index of them
        self.training: list[Any] = []  # the modules that a watched run puts in training mode
        self.example: Example | None = None  # the user's
        self.form: Form = None
        self.knows_form = False
        self.origins: dict[int, str] = {}  # the line that made each module, by its id
        self.is_training = False  # as a whole, for the backward level
        self.loan = ExitStack()  # closing it leaves a model of the user's own process as it was


class Framework(Trainable, OpensFolders):
    """A runner fills in the methods that raise NotImplementedError."""

    dtypes: tuple[str, ...] = ("float32",)  # what it can have a model compute in

    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        self.stand_ins: set[str] = set()  # the operators of a run that the runner had to supply

    def hello(self) -> Reply:
        """The framework's `version`, and whether it sees a GPU, as `cuda`.

        A build for CUDA that sees none says why, as `cuda_problem`.
        """
        raise NotImplementedError

    def read(self, path: str, format: str) -> Any:
        """The file, through the framework's own loader."""
        raise NotImplementedError

    def bits(self, value: Any) -> tuple[str, Array] | None:
        """A tensor's dtype, and an array with its bytes. None for anything else."""
        raise NotImplementedError

    def is_tensor(self, value: Any) -> bool:
        """A runner with a GPU tells this without `bits`, which copies the tensor from there."""
        return self.bits(value) is not None

    def prepare(self, model: Model, inputs: dict[str, Array]) -> None:
        """Put a built model on its device, in its dtype and in evaluation mode."""
        raise NotImplementedError

    @contextmanager
    def making(self, dtype: str) -> Iterator[None]:
        """Meanwhile new variables get this dtype, so a large model never exists in a wider one."""
        yield

    def module_classes(self, spec: ModelSpec) -> list[Any]:
        """The base classes of its modules, so that a report can say where each was made."""
        return []

    def release(self) -> bool:
        """Give the GPU its unused memory back. False if only the end of the process can."""
        return False

    def state(self, model: Model) -> Named:
        """The model's variables, by the names that a file gives them."""
        raise NotImplementedError

    def identity(self, variable: Any) -> Any:
        """The same for tied variables."""
        return id(variable)

    def assign(self, variable: Any, values: Array) -> None:
        """Give a variable these values, in its own dtype and on its own device."""
        raise NotImplementedError

    def tensor(self, values: Array, model: Model) -> Any:
        """An input, on the model's device and, if it holds floats, in the model's dtype."""
        raise NotImplementedError

    def layer(self, model: Model, name: str) -> Any:
        """The module of this dotted name, or None."""
        layer = model.module
        for part in filter(None, name.split(".")):
            layer = getattr(layer, self.children, {}).get(part)
        return layer

    def hook(self, layer: Any, record: Record) -> Callable[[], object]:
        """Have each call of `layer` recorded, until the result is called."""
        raise NotImplementedError

    def call(self, model: Model, arguments: list[Any], keywords: Named) -> Any:
        """Run the model once, with no gradients."""
        return model.module(*arguments, **keywords)

    def device_of(self, model: Model, output: Any) -> str:
        """Where an output was really computed."""
        return "cpu"

    def values(self, tensor: Any) -> Array | None:
        """A tensor's values, in a dtype that numpy can save."""
        if isinstance(tensor, (np.ndarray, np.generic, int, float)):
            return np.array(tensor)
        found = self.bits(tensor)
        return None if found is None else np.array(widened(*found))

    def computed(self, model: Model, inputs: dict[str, Array]) -> list[Array]:
        """The outputs of one run."""
        outputs = self.outputs(self.call(model, *self.arguments(model, inputs)))
        return [self.values(output) for output in outputs.values()]

    @contextmanager
    def borrowed(self, model: Model) -> Iterator[None]:
        """Afterwards a model has the values and the modes that it has now."""
        modes = [
            (vars(module), {name: vars(module)[name] for name in _MODES if name in vars(module)})
            for module in self.modules(model.module)
        ]
        values = [(v, self.values(self.held_by(v))) for v in self.state(model).values()]
        try:
            yield
        finally:
            for attributes, before in modes:
                attributes.update(before)
            for variable, array in values:
                self.assign(variable, array)

    def keep_weights(self, model: Model) -> Any:
        """End a model's loan, but leave it the weights that it has got.

        A model that holds none returns them instead.
        """
        values = {name: self.values(self.held_by(v)) for name, v in self.state(model).items()}
        model.loan.close()
        for name, variable in self.state(model).items():
            self.assign(variable, values[name])

    def store(self, held: Any, path: str, format: str) -> str:
        """Save a model or a state dict as its users would, and return the path with its suffix.

        It is in `format` if the framework has that.
        """
        raise NotImplementedError

    # The requests

    def save(self, side: str, path: str, format: str) -> Reply:
        """Save a built model's weights."""
        return {"path": self.store(self.models[side].module, path, format)}

    def load(self, paths: list[str], format: str) -> Reply:
        """The dtype, shape and hash of each tensor that the framework's own loader gives."""
        tensors = {}
        for path in paths:
            for name, (dtype, array) in self._leaves(self.read(path, format), ()):
                digest = hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view("u1").data)
                tensors[name] = {
                    "dtype": dtype,
                    "shape": list(array.shape),
                    "sha256": digest.hexdigest(),
                }
        return {"tensors": tensors}

    def _leaves(self, node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, Array]]]:
        if isinstance(node, (dict, list, tuple)):
            for key, value in node.items() if isinstance(node, dict) else enumerate(node):
                yield from self._leaves(value, (*path, str(key)))
        elif isinstance(node, np.ndarray):
            yield (
                ".".join(path),
                (node.dtype.name, node.astype(node.dtype.newbyteorder("<"), copy=False)),
            )
        elif (found := self.bits(node)) is not None:
            yield ".".join(path) or "tensor", found

    def import_library(self, spec: ModelSpec) -> Reply:
        """Import what `build` will need, while the parent has other work."""
        known = len(sys.modules)
        gc.disable()  # an import makes many objects, and hardly any garbage
        try:
            _set_up(spec)
            resolve(spec["model"])
        finally:
            gc.enable()
        if len(sys.modules) > known + _MANY_MODULES and not self.models:
            gc.collect()
            gc.freeze()  # or each `forget` would go through all those objects
        return {}

    def build(self, side: str, spec: ModelSpec, device: str, dtype: str) -> Reply:
        """Build a model, and keep it under the name `side`."""
        self.use_device(device)
        _set_up(spec)
        classes = self.module_classes(spec) if spec.get("is_own") else []
        code = ModelCode(self.packages, sys._getframe())
        with self.making(dtype), noting_origins(code, classes) as origins:
            model = self.models[side] = Model(construct(spec), spec, device, dtype)
        if model.module is None:
            raise TypeError("its function returns None; have it return the model")
        model.origins = origins
        if not IS_ALONE:
            model.loan.enter_context(self.borrowed(model))
        for name, value in spec.get("attributes", {}).items():
            *path, last = name.split(".")
            setattr(reduce(getattr, path, model.module), last, argument(value))
        if "lines" not in spec:
            executed(spec.get("finish", []), model=model.module)
        else:  # the library has chosen its dtype
            stated = str(getattr(model.module, "dtype", ""))
            model.dtype = next(
                (narrow for narrow in ("bfloat16", "float16") if narrow in stated), dtype
            )
        name, library = type(model.module).__name__, library_of(model.module)
        generates = hasattr(model.module, "generate")
        return {
            "class": name,
            "library": library,
            "dtype": model.dtype,
            "generates": generates,
            # A written model says so, where its layers have their channels last.
            "takes_channels_first": getattr(model.module, "channels_last", None) is False,
        }

    def generate(self, side: str, inputs: Named, count: int, keywords: Named) -> Reply:
        """The tokens that `generate` adds to a tokenizer's output. For 0, only call the model."""
        model = self.models[side]
        tensors = {name: self.tensor(np.array([row]), model) for name, row in inputs.items()}
        if not count:
            model.module(**tensors)
            return {}
        tokens = self.continued(model.module, tensors, count, keywords)
        return {"tokens": np.asarray(self.values(tokens)).tolist()}

    def make_ready(self, side: str, inputs: str) -> Reply:
        """Prepare a model that has loaded its own weights."""
        self.prepare(self.models[side], dict(np.load(inputs)))
        return {}

    def fill(self, side: str, weights: str, inputs: str) -> Reply:
        """Load strictly: every variable gets a value, and every value a variable."""
        model = self.models[side]
        self.use_device(model.device)
        fed = dict(np.load(inputs))
        self.prepare(model, fed)
        reply = self.load_weights(model, weights)
        only_lacks = reply["missing"] and not (reply["unexpected"] or reply["mismatched"])
        if only_lacks and model.spec.get("may_lack_unused"):
            return {**reply, "missing": self._those_that_matter(model, reply["missing"], fed)}
        return reply

    def _those_that_matter(self, model: Model, names: list[str], fed: Named) -> list[str]:
        """None of these variables, if other values in them leave the outputs as they are."""
        state, results = self.state(model), []
        for seed in range(2):
            random = np.random.default_rng(seed)
            for name in names:
                values = random.uniform(1, 9, tuple(state[name].shape))
                self.assign(state[name], values.astype("f4"))
            results.append(self.computed(model, fed))
        return [] if all(map(np.array_equal, *results)) else names

    def variable_for(self, name: str, state: Named) -> Any:
        """The variable that a file's tensor belongs to, or None."""
        return state.get(name)

    def load_weights(self, model: Model, path: str) -> Reply:
        """Assign a file's tensors, and list what is missing, unexpected or mismatched."""
        spec, state = model.spec, self.state(model)
        given: dict[Any, str] = {}  # the first tensor that each variable got
        unexpected, mismatched = [], []
        arrays = StoredArrays(path)
        may_skip = [*spec["may_skip"], *model.ignored_weights]

        def read(name: str) -> Array:
            return arrays[name].T if listed(name, spec["transposed"]) else arrays[name]

        for name in sorted(arrays, key=lambda name: name in spec["second_names"]):
            exact = spec.get("exact_names", {}).get(name)
            variable = state[exact] if exact else self.variable_for(name, state)
            if variable is None and name in spec["load_names"]:
                variable = self.variable_for(spec["load_names"][name], state)
            if variable is None:
                if not listed(name, may_skip):
                    unexpected.append(name)
                continue
            model.variables[name] = variable
            values, shape = read(name), tuple(variable.shape)
            # A library that renames as it loads also adds and removes axes of size 1.
            is_lenient = spec["load_names"] or not values.shape
            if values.shape != shape and not (
                is_lenient and _squeezed(values.shape) == _squeezed(shape)
            ):
                mismatched.append(
                    f"{name} is {list(values.shape)}, but the model's is {list(shape)}"
                )
            elif (earlier := given.get(self.identity(variable))) is None:
                given[self.identity(variable)] = name
                self.assign(variable, np.ascontiguousarray(values).reshape(shape))
            elif name not in spec["second_names"] and not are_equal(read(earlier), values):
                mismatched.append(f"{name} differs from {earlier}, but the model ties them")
        named = {self.identity(variable) for variable in model.variables.values()}
        missing = []
        for name, variable in state.items():
            if self.identity(variable) in named or listed(name, spec["may_lack"]):
                continue
            if any(self.variable_for(absent, state) is variable for absent in spec["absent"]):
                self.assign(variable, np.zeros(tuple(variable.shape), "f4"))
            else:
                missing.append(name)
        return {"missing": missing, "unexpected": unexpected, "mismatched": mismatched}

    def forward_of(self, model: Model) -> Callable[..., Any]:
        """The function whose parameters a model's call has."""
        methods = (getattr(model.module, name, None) for name in ("forward", "construct", "call"))
        found: Callable[..., Any] = next(filter(None, methods), model.module)
        return found

    def arguments(self, model: Model, inputs: dict[str, Array]) -> Arguments:
        """A batch as the model's call takes it."""
        inputs = model.example.matched(inputs) if model.example else inputs
        return self.arranged(model, {name: self.tensor(a, model) for name, a in inputs.items()})

    def arranged(self, model: Model, tensors: Named) -> Arguments:
        """In the model's form; or else by name where it has such parameters, or in order."""
        if model.form:
            return filled(model.form, tensors)
        parameters = inspect.signature(self.forward_of(model)).parameters
        extra = {key: value for key, value in model.spec["call"].items() if key in parameters}
        if all(name in parameters for name in tensors):
            return [], {**tensors, **extra}
        if model.spec["inputs_as_dict"]:
            return [tensors], extra
        return list(tensors.values()), extra

    def items(self, result: Any) -> list[Any]:
        """The top level of what a model or a layer returns."""
        if isinstance(result, dict):
            return list(result.values())
        return list(result) if isinstance(result, (list, tuple)) else [result]

    def top_tensors(self, result: Any) -> list[Any]:
        """The tensors at the top of a layer's result. Nested ones are caches and states."""
        return [item for item in self.items(result) if self.is_tensor(item)]

    def outputs(self, result: Any) -> dict[OutputPath, Any]:
        """All the tensors and numbers in a model's result, by their paths."""
        return outputs_in(result, self.is_tensor)

    def forget(self, side: str, is_large: bool) -> Reply:
        """Let a model go, and say whether a GPU's memory is free again."""
        if model := self.models.pop(side, None):
            model.loan.close()
        del model
        if is_large or IS_FOR_A_GPU:  # collecting takes longer than all the rest of a small check
            gc.collect()
        return {"is_free": not IS_FOR_A_GPU or self.release()}


def _set_up(spec: ModelSpec) -> None:
    executed(spec.get("patch", []))
    if setup := spec.get("setup"):
        resolve(setup)()


def listed(name: str, globs: list[str]) -> bool:
    """Whether a name is, or matches, one of these."""
    return any(name == glob or fnmatch.fnmatchcase(name, glob) for glob in globs)


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]
