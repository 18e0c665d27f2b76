"""One side of a comparison: a model built in its framework, strictly loaded, and ready to run."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, Literal, NamedTuple

from ..common.lazy import Array, np
from ..common.names import Rename, is_library
from ..common.parallel import in_background
from ..common.records import Config, Json, frozen
from ..frameworks import own_process, processes
from ..frameworks.child.messages import Form, OutputPath
from ..planning.layers.layer_finder import find_layers
from ..planning.plan import LayerPair, Parity, Plan, Probe
from ..registry import conventions, documents
from ..registry.declarations import LayoutFields
from ..registry.known_model import KnownModel
from ..registry.layouts import Variant
from ..tensors.tensor import Tensor
from ..tensors.values import Value, tensors_of
from . import handing
from .findings import CannotRun, Finding
from .input_batches import image_input, length_of
from .recognising import convention_for
from .request import ModelRequest
from .sketches import Sketch
from .specs import named_spec, plain_spec, registry_spec

_RESULTS = count()  # each run has a file of its own, which is read only as it is compared
_CONTAINERS = ("Sequential", "SequentialCell", "Functional", "Model")  # of a user's own layers
_COLOURS = (1, 3, 4)  # the usual numbers of a picture's channels
LOADING = "loading"  # starts the name of a finding about shapes
_USUAL_TOKENS = 512  # a longer sequence gets more time


class Place(NamedTuple):
    """Where a model is built, and what it computes in."""

    runner: processes.Runner
    dtype: str = "float32"

    @property
    def device(self) -> str:
        """As its runner names it."""
        return "cuda" if self.runner.gpu else "cpu"


class Run(NamedTuple):
    """What one batch gave."""

    arrays: Mapping[str, Array | Sketch]  # a reference holds sketches
    calls: list[str]
    outputs: Sequence[OutputPath]
    epsilons: dict[str, float | None]
    device: str
    classes: Mapping[str, str] = {}
    experts: Sequence[Sequence[bool]] = ()  # for each block that has some, which got a token
    near_ties: Sequence[int] = ()  # tokens, row after row, that a router nearly sent elsewhere
    dropouts: Sequence[Json] = ()  # in training mode, as `frameworks/child/dropouts.py` lists them

    def array(self, key: str) -> Array:
        """One array of a live model's run."""
        found = self.arrays[key]
        assert not isinstance(found, Sketch)
        return found


class Side:
    """The source's or the target's model: the user's if `reference` names one, or a library's."""

    _takes_channels_first = False  # whatever its layers do; it says so once it is built
    place: Place | None = None  # while it is built
    last_device = "cpu"  # on which its last output was really computed
    stand_ins: Sequence[str] = ()  # the operators of its last run that its runner had to supply
    is_own = False
    required: Sequence[str] = ()  # the parameters that a model of the user's needs
    example: Mapping[str, Array] = frozen({})  # the arrays of the user's example input
    form: Form = None  # of that example
    offered_form: Form = None  # the other model's
    _knows_form = True
    is_training = False  # its runs are in training mode
    keeps_output_order = False  # its outputs must have the other model's axes, in their order

    def __init__(
        self,
        name: Literal["source", "target"],
        plan: Plan,
        reference: str | None,
        convention: str | None,
        weights: Mapping[str, Tensor],
        config: Config | None = None,
        stated: str | None = None,
    ) -> None:
        """`convention` is that of the weights, and `stated` that of --to or of their tag."""
        self.name, self.weights, self.plan = name, weights, plan
        known = plan.known
        variant = known and (known.source if name == "source" else known.target)
        self.variant = None if reference else variant  # the layout whose library's model it is
        stored_by = conventions.convention(convention or conventions.reference())
        self.convention = variant.convention if variant else stored_by
        if reference:
            self.convention = convention_for(reference, self.convention, stated)
        self.framework = self.convention.framework
        self.channels_last = self.convention.channels_last
        self._renames: list[Rename] = []
        self.spec = plain_spec(reference or "", plan.parity.second_names)
        self.is_own = bool(reference) and not is_library(reference)  # in the user's own code
        self.spec.update({"is_own": self.is_own, "convention": self.convention.name})
        if variant and reference:  # buffers that the mapping drops, since a model makes them
            self.spec["may_lack"] += list(variant.declared.ignore)
        elif known and variant:
            self._from_registry(known, variant, config)
        elif not reference:
            flags = (
                "--source-model and --target-model, each" if name == "source" else "--target-model"
            )
            raise CannotRun(
                f"The {name}'s model is not in the registry.",
                f"Pass {flags} as FILE.py:FUNCTION.",
            )

    def _from_registry(self, known: KnownModel, variant: Variant, config: Config | None) -> None:
        """Take from the layout how its library's model is built and loaded."""
        declared = variant.declared
        if documents.is_untrusted(variant.layout.place):
            raise CannotRun(
                "Only the registry's own layouts are run here, and not an uploaded one."
            )
        if not declared.model:
            raise CannotRun(
                f"No library that installs has a model for {variant} ({variant.head}).",
                f"Pass your own with --{self.name}-model FILE.py:FUNCTION.",
            )
        self.spec.update(registry_spec(known, variant, config))
        self.framework = declared.runs_in or self.framework
        if declared.channels_last is not None:
            self.channels_last = declared.channels_last
        self._renames = [Rename(old, new) for old, new in declared.load_names.items()]
        self.spec["may_lack"] += declared.may_lack
        self.spec["may_skip"] += declared.may_skip
        # The library's model is built with one prefix, and a file may have another or none.
        actual_prefix = known.target_prefix if self.name == "target" else known.source_prefix
        actual_prefix, usual = variant.scoped(actual_prefix), variant.scoped(variant.prefix)
        for binding in variant.bindings:
            module = binding.modules[0]
            name = variant.scoped(variant.prefixed(binding, binding.rule.name, usual))
            if module.name in variant.unused:
                self.spec["may_skip"] += [name, actual_prefix + name.removeprefix(usual)]
            if module.optional and "{" not in name:
                self.spec["absent"] += [name, self.spelled(name)]
        if actual_prefix != usual:
            self._renames.insert(0, Rename(f"{actual_prefix}*", f"{usual}*"))
        if self._renames:
            self.spec["load_names"] = {name: self.spelled(name) for name in self.weights}

    def spelled(self, name: str) -> str:
        """A tensor's or a layer's name as the library's model has it."""
        for rename in self._renames:
            name = rename(name)
        return name

    def usual_runner(self) -> processes.Runner:
        """The runner that builds it on the CPU. It is started if need be."""
        return own_process.runner_for(self.spec["model"], self.framework)

    def start_framework(self) -> None:
        """Start its runner, and have that import the model's library. No user's code runs."""
        runner = self.usual_runner()
        if self.variant:
            runner.ask("import_library", spec=self.spec)

    def build(self, place: Place | None = None) -> None:
        """Start the framework if need be, and build the model: by default on the CPU."""
        place = place or Place(self.usual_runner())
        if place != self.place:
            self.close()
            self.place, self.runner = place, place.runner
            self._build(place)

    def _build(self, place: Place) -> None:
        own_process.passed_to(place.runner, self.spec["model"])
        built = self.ask("build", spec=self.spec, device=place.device, dtype=place.dtype)
        self.model, self.library = built["class"], built["library"]
        self.dtype, self.generates = built["dtype"], built["generates"]
        self._takes_channels_first = bool(built.get("takes_channels_first"))
        self._knows_form = not self.is_own
        if self.is_own:
            self._read_example()

    def _read_example(self) -> None:
        with tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
            reply = self.ask("describe_inputs", result=f"{folder}/example.npz")
            self.required, self.form = reply["required"], reply["form"]
            if reply["has_example"]:
                with np.load(f"{folder}/example.npz") as saved:
                    self.example = dict(saved)
        for values in self.example.values():
            if values.ndim == 4 and values.shape[1] in _COLOURS and values.shape[3] > max(_COLOURS):
                self._takes_channels_first = True

    def build_again(self) -> None:
        """Make it anew, since its first input may have settled its shapes."""
        assert self.place
        self.ask("forget", is_large=False)
        self._build(self.place)

    def try_inputs(self, folder: str, inputs: Mapping[str, Array]) -> None:
        """Run it with whatever weights it has, and so find how it takes them. Raises Refused."""
        self.ask("try_inputs", inputs=self.feed(folder, inputs), offered=self.offered_form)
        self._knows_form = True

    @property
    def takes_channels_last(self) -> bool:
        """Whether its images go in as its layers hold them, with their channels last."""
        return self.channels_last and not self._takes_channels_first

    @property
    def is_a_librarys(self) -> bool:
        """Whether a library's class, and not the user's code, decides what it returns."""
        is_published = bool(self.library) and self.model not in _CONTAINERS
        return is_published or is_library(self.spec["model"])

    def load(self, folder: str, inputs: Mapping[str, Array]) -> list[Finding]:
        """Findings of the strict load."""
        suffix = self.convention.loaded_from
        by_library = suffix != ".safetensors" or self.spec.get("converts_on_load")
        hand = handing.written if by_library else handing.listed
        with hand(self.weights, f"{folder}/{self.name}{suffix}") as path:
            fill = partial(self.ask, "fill", weights=path, inputs=self.feed(folder, inputs))
            try:
                reply = fill()
            except processes.Refused:
                if self._knows_form:
                    raise
                self.try_inputs(folder, inputs)  # it may have no variables until it has run
                reply = fill()
        model = f"the {self.name}'s {self.model}"
        return [
            *(
                Finding(name_in_model, f"{model} needs it, but it is missing")
                for name_in_model in reply["missing"]
            ),
            *(
                Finding(name_in_model, f"{model} has no such tensor")
                for name_in_model in reply["unexpected"]
            ),
            *(Finding(f"{LOADING} {model}", problem) for problem in reply["mismatched"]),
        ]

    def influential(
        self, folder: str, inputs: Mapping[str, Array], groups: Sequence[Sequence[str]]
    ) -> Mapping[str, bool]:
        """For each tensor that the runner finds, whether its group moves the outputs."""
        tensors = {name: self.weights[name] for group in groups for name in group}
        with handing.listed(tensors, f"{folder}/tried.safetensors") as path:
            fed = self.feed(folder, inputs)
            reply = self.ask(
                "influential", effort=len(groups), weights=path, inputs=fed, groups=groups
            )
        return dict(reply["moves"])

    def feed(self, folder: str, inputs: Mapping[str, Array]) -> str:
        """Save a batch as this model takes it. Batches hold images with their channels first."""
        declared = self.variant.declared if self.variant else LayoutFields()
        spelled = declared.feeds
        fed: Json = {}
        for name, values in inputs.items():
            if name == "attention_mask" and declared.mask == "additive":
                values = (1 - values[:, None, None, :]).astype("f4") * -1e9
            if self.takes_channels_last and is_image(values, self.plan):
                values = np.moveaxis(values, 1, -1)
            if spelled.get(name, name) is not False:
                fed[str(spelled.get(name, name))] = values
        path = f"{folder}/{self.name}-inputs.npz"
        np.savez(path, **fed)
        return path

    def run(
        self,
        folder: str,
        inputs: Mapping[str, Array],
        layers: Iterable[str],
        keep_inputs: bool = False,
        every: int = 1,
    ) -> Run:
        """Feed one batch, and record what each of `layers` gives, at one token in `every`."""
        if not self._knows_form:
            self.try_inputs(folder, inputs)
        result, length = f"{folder}/result-{next(_RESULTS)}.npz", length_of(dict(inputs))
        reply = self._ask_run(
            effort=1 + length // _USUAL_TOKENS,
            thinning=(length, every),
            inputs=self.feed(folder, inputs),
            result=result,
            layers={name: self.spelled(name) for name in layers},
            keep_inputs=keep_inputs,
        )
        outputs = [tuple(path) for path in reply["outputs"]]
        if self.variant:  # a layout may say that its library's further outputs are its own affair
            names = self.variant.declared.output_names
            outputs = [(names.get(first, first), *rest) for first, *rest in outputs]
            outputs = outputs[: self.variant.declared.outputs]
        self.stand_ins = reply.get("stand_ins", ())
        further = {key: reply[key] for key in Run._field_defaults if key in reply}
        calls, epsilons, self.last_device = reply["calls"], reply["epsilons"], reply["device"]
        return Run(np.load(result), calls, outputs, epsilons, self.last_device, **further)

    def _ask_run(self, **request: Any) -> Json:
        """A graph is run by another request."""
        return self.ask("run_in_training" if self.is_training else "run", **request)

    def ask(self, action: str, **request: Any) -> Json:
        """Have the framework's runner do something with this model."""
        return self.runner.ask(action, side=self.key, **request)

    @property
    def key(self) -> str:
        """The name under which its runner keeps it."""
        return f"{self.name} {id(self)}"

    def export(self, folder: str, inputs: Mapping[str, Array], path: str) -> Json:
        """Have the framework write the loaded model as a graph. Gives its inputs and outputs."""
        spelled = self.variant.declared.feeds if self.variant else {}
        names = [name for name in inputs if spelled.get(name) is not False]
        if self.is_a_librarys and len(inputs) == 1 and image_input(dict(inputs)):
            names = ["pixel_values"]
        return self.ask(
            "export", effort=4, inputs=self.feed(folder, inputs), names=names, path=path
        )

    def close(self) -> None:
        """Free the model. Its framework keeps running, unless that would keep a GPU's memory."""
        place, self.place = self.place, None
        if place and place.runner.is_alive:
            size = sum(tensor.nbytes for tensor in self.weights.values())
            if not self.ask("forget", is_large=size > 10_000_000)["is_free"]:
                place.runner.close()


def is_image(values: Array, plan: Plan) -> bool:
    """Whether an input has a channel axis. One of three axes has, only if convolutions read it."""
    if values.dtype.kind != "f" or values.ndim < 3:
        return False
    return values.ndim > 3 or (bool(plan.parity.layers) and "conv" in plan.parity.layers[0].kind)


def source_alone(weights: Mapping[str, Value], convention: str) -> Plan:
    """A plan that describes only the source's model, and what its first layer reads."""
    layers, _ = find_layers(weights, conventions.convention(convention))
    first = [
        LayerPair(layer.readings[0].kind.name, Probe(layer.module), Probe(""), ())
        for layer in layers[:1]
        if "conv" in layer.readings[0].kind.name
    ]
    return Plan("none", "", None, parity=Parity(convention, weights, tuple(first)))


def source_side(plan: Plan, request: ModelRequest) -> Side:
    """The source's model, with the source's weights."""
    weights = tensors_of(plan.parity.source_values)
    stored_by, stated = plan.parity.source_convention, request.stated_conventions[0]
    side = Side("source", plan, request.source_model, stored_by, weights, stated=stated)
    values = plan.parity.source_values.items()
    side.spec["stored_names"] = {
        n: v.sources[0] for n, v in values if v.sources[:1] not in ((), (n,))
    }
    if request.source_model:
        side.spec.update(
            named_spec(request.source_model, request.arguments.source, request.arguments)
        )
        # A library may build a part for training that its published files leave out.
        side.spec["may_lack_unused"] = is_library(request.source_model)
    return side


def target_side(
    plan: Plan,
    request: ModelRequest,
    convention: str | None,
    weights: Mapping[str, Tensor],
    config: Config | None = None,
) -> Side:
    """The target's model. `config` is the one that lies with these weights."""
    stated = request.stated_conventions[1]
    side = Side("target", plan, request.target_model, convention, weights, config, stated)
    if request.target_model:
        side.spec.update(
            named_spec(request.target_model, request.arguments.target, request.arguments)
        )
    return side


def build_both(source: Side, target: Side) -> None:
    """On the CPU. Their frameworks start at once."""
    if own_process.held_for(target.spec["model"]):  # the user's objects stay on the user's thread
        source.build()
        target.build()
        return
    building = in_background(target.build)
    try:
        source.build()
    except Exception:
        building.exception()
        raise
    building.result()
