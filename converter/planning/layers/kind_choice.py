"""Chooses each layer's kind among those that its tensors fit, and says where that is a guess."""

import re
from functools import cached_property

from ...common.remarks import Code, Remark
from ...common.text import first_few, flag
from ...registry import words
from ...registry.conventions import Convention
from ..doubts import Doubt, about_directions, listing_of, questions_about
from ..flags import Flags
from .candidates import Candidate
from .file_evidence import FileEvidence, class_of
from .layer_finder import Layer


class KindChoice:
    """Chooses each layer's kind among its candidates in `options`, the likeliest first."""

    def __init__(
        self,
        source: FileEvidence,
        options: list[list[Candidate]],
        target: Convention,
        flags: Flags,
    ) -> None:
        self._source, self._options, self._target, self._flags = source, options, target, flags
        self.doubts: list[Doubt] = []
        # By module: the channels that a convolution would make if it ran the other way.
        self.other_widths: dict[str, int] = {}
        self.directions: list[Doubt] = []  # guesses that would load if they were wrong
        self._guesses: dict[tuple[str, str], list[str]] = {}  # layers, by their kind and its rival
        self._channels = 0  # of the last convolution or norm that was chosen; 0 after other layers

    def chosen(self) -> list[Candidate | None]:
        """Return a candidate for each layer, or None where its tensors are a module's own."""
        chosen = []
        for at, (layer, options) in enumerate(zip(self._source.layers, self._options)):
            option: Candidate | None = options[0]
            if options[0].width and self._are_own_parameters(layer, options):
                option = None
            elif options[1:]:
                option = self._choose(layer, self._one_direction(at, options))
            if option:
                self._channels = option.output_channels if option.is_convolution else option.width
            chosen.append(option)
        return chosen

    def remarks(self) -> list[Remark]:
        """Return a remark on the guesses that would load if wrong, and one for each other kind."""
        remarks = []
        if self.directions:
            asked = questions_about(self.directions, self._source.values)
            names = [doubt.name for doubt in self.directions]
            remarks.append(about_directions(names, listing_of(asked), asked))
        for (taken, rival), modules in self._guesses.items():
            text = (
                f"Guessed to be {taken} and not {rival}: {first_few(modules, 4)}. To "
                f"correct one, pass {flag('kind', f'{modules[0]}={rival}')}"
            )
            remarks.append(Remark(Code.LIKELY_KIND, text, modules))
        return remarks

    def _choose(self, layer: Layer, options: list[Candidate]) -> Candidate:
        """Return one of a layer's candidates. Where their values would differ, record a doubt."""
        first, name = options[0], layer.first_name
        hinted = self._of_its_version(layer, options) or _hinted(layer, options)
        if all(option.values == first.values and option.names == first.names for option in options):
            return self._guess(layer, (hinted or options)[0], options)
        value = self._source.values[name]
        if self._flags.matches("transpose", name, value):
            return first
        if all(option.values == first.values for option in options) or len(value.tensor.shape) == 1:
            if value.tensor.shape == (1,) and len(layer.names) == 1:
                hinted = [o for o in options if o.kind.name == "prelu"]
            if hinted or (first.kind.presumed and len(layer.names) > 1):
                return self._guess(layer, (hinted or options)[0], options)
        elif depthwise := next((o for o in options if o.kind.name.startswith("depthwise")), None):
            is_depthwise = self._is_depthwise(layer, depthwise in hinted)
            others = [option for option in hinted if option is not depthwise]
            return self._guess(
                layer, depthwise if is_depthwise else (others or options)[0], options
            )
        doubt = self._doubt(layer, options)
        flags = list(doubt.flags)
        if len(value.tensor.shape) == 2 and not first.keeps_values:
            flags[0] = "--transpose {}"
            if options[1].keeps_values and options[1].names == list(layer.names):
                flags[1] = "--keep {}"
        self.doubts.append(doubt._replace(flags=tuple(flags)))
        return first

    def _doubt(self, layer: Layer, options: list[Candidate]) -> Doubt:
        """Return the question which of these kinds a layer is."""
        kinds = tuple(option.kind.name.replace("_", " ") for option in options)
        flags = tuple(f"--kind {{}}={option.kind.name}" for option in options)
        shape = self._source.values[layer.first_name].tensor.shape
        return Doubt(layer.first_name, shape, " or ".join(kinds), flags, kinds)

    def _guess(self, layer: Layer, taken: Candidate, options: list[Candidate]) -> Candidate:
        """Return `taken`, and record the guess if one of the options would be written otherwise."""
        rivals = [o for o in options if (o.names, o.values) != (taken.names, taken.values)]
        if classes := self._target.classes:  # the layer's class is part of its name
            rivals = rivals or [
                o for o in options if classes[o.kind.name] != classes[taken.kind.name]
            ]
        if rivals:
            guess = taken.kind.name, rivals[0].kind.name
            self._guesses.setdefault(guess, []).append(layer.module)
        return taken

    def _class_of(self, layer: Layer) -> str:
        source = self._source
        if (checkpoint := source.checkpoint) is None:
            return ""
        own_name = checkpoint.own_names.get(source.values[layer.first_name].tensor, "")
        return class_of(checkpoint, source.convention, layer.module, own_name)

    def _of_its_class(self, layer: Layer, options: list[Candidate]) -> list[Candidate]:
        kinds = words.vocabulary()["classes"].get(self._class_of(layer), ())
        return [option for option in options if option.kind.name in kinds]

    def _of_its_version(self, layer: Layer, options: list[Candidate]) -> list[Candidate]:
        """Return the options whose class has the version that the state dict notes."""
        kinds = words.vocabulary()["versions"].get(self._source.version_of(layer), ())
        return [option for option in options if option.kind.name in kinds]

    def _are_own_parameters(self, layer: Layer, options: list[Candidate]) -> bool:
        """Return whether vectors that are named as a norm's are a module's own parameters."""
        first = options[0]
        is_renamed = first.names != list(layer.names)
        is_certain = len(layer.names) > 2 or layer.first_name in self._source.declared
        if not is_renamed or is_certain or self._source.convention.classes:
            return False
        layer_class = self._class_of(layer)
        is_named_so = "norm" in words.parse(f"{words.levels(layer.module)[-1]}.{layer_class}").words
        if is_named_so or self._of_its_class(layer, options):
            return False
        # No norm holds other layers. Where only a rare kind fits, another class rules it out.
        is_rare = "norm" in first.kind.name and not first.kind.presumed
        if layer.module in self._parents or (is_rare and layer_class):
            self._guesses.setdefault(("a module's own parameters", first.kind.name), []).append(
                layer.module
            )
            return True
        # A scale with no bias, or a pair of scalars, is more often a module's own than a norm's.
        is_odd = is_rare or (first.width == 1 if len(layer.names) > 1 else first.width > 1)
        are_all_norms = all("norm" in option.kind.name for option in options)
        if not is_odd or not are_all_norms or _hinted(layer, options):
            return False
        doubt = self._doubt(layer, options[:1])
        self.doubts.append(
            doubt._replace(
                question=f"{doubt.question}, or a module's own parameter",
                flags=(*doubt.flags, "--keep {}"),
                means=(*doubt.means, "its own parameter"),
            )
        )
        return True

    @cached_property
    def _parents(self) -> set[str]:
        """The modules that hold layers."""
        modules = [layer.module for layer in self._source.layers if layer.module]
        inner = {
            module[: cut.start()] for module in modules for cut in re.finditer(r"[./]", module)
        }
        return inner | {""} if modules else inner

    def _one_direction(self, at: int, options: list[Candidate]) -> list[Candidate]:
        """Return a convolution's plain options, or else its transposed ones."""
        layer = self._source.layers[at]
        turned = [option for option in options if option.is_transposed]
        plain = [option for option in options if not option.is_transposed]
        if not turned or not plain:
            return options
        if of_its_class := self._of_its_class(layer, options):
            return of_its_class
        if turned[0].output_channels != turned[0].weight[1]:
            # It would need groups, and the frameworks that have those store both ways alike.
            return plain
        is_turned = bool(_hinted(layer, turned))
        rivals = [turned[0], plain[0]] if is_turned else [plain[0], turned[0]]
        if turned[0].shapes == plain[0].shapes and turned[0].values != plain[0].values:
            # A name is no proof: `upconv` is often plain, and `conv2` transposed.
            is_stated = "transpose" in layer.module.lower() and not self._source.convention.caveats
            if not is_stated:
                self.directions.append(self._doubt(layer, rivals))
            return turned if is_turned else plain
        if turned[0].output_channels != plain[0].output_channels:
            is_turned = self._channels_show_transposed(at, turned[0], plain[0], is_turned)
        taken, rival = (turned, plain) if is_turned else (plain, turned)
        self._guess(layer, taken[0], rival[:1])
        return taken

    def _channels_show_transposed(
        self, at: int, turned: Candidate, plain: Candidate, is_hinted: bool
    ) -> bool:
        """Return whether a convolution with no bias is transposed, by its neighbours or name."""
        source = self._source
        before = self._channels if source.is_ordered else 0
        has_next = source.is_ordered and at + 1 < len(self._options)
        after = self._options[at + 1] if has_next else []
        fits_turned, fits_plain = (_may_read(after, o.output_channels) for o in (turned, plain))
        if before:
            is_possible = before == turned.input_channels and turned.output_channels > 1
            is_shown = is_possible and (fits_turned or not after)
        else:
            is_possible, is_shown = True, fits_turned and not fits_plain
        if fits_turned and fits_plain and after[0].kind.name == "linear":
            is_shown = is_shown and after[0].weight[1] != plain.output_channels  # it may be pooled
        if is_turned := is_shown or (is_hinted and not (fits_plain and not fits_turned)):
            self.other_widths[source.layers[at].module] = plain.output_channels
        elif is_possible and (fits_turned or not fits_plain):
            self.other_widths[source.layers[at].module] = turned.output_channels
        return is_turned

    def _is_depthwise(self, layer: Layer, hinted: bool) -> bool:
        """Return whether a convolution with one input channel per filter is depthwise.

        Both hold the same bytes in different shapes, so a mistake here cannot load.
        """
        if self._source.convention.channels_last:  # any kernel's shape could be a depthwise one's
            return hinted
        reads_one_channel = self._source.is_ordered and self._channels == 1
        return hinted or not (reads_one_channel or layer is self._first_convolution)

    @cached_property
    def _first_convolution(self) -> Layer:
        pairs = zip(self._source.layers, self._options)
        return next(layer for layer, options in pairs if options[0].is_convolution)


def _hinted(layer: Layer, options: list[Candidate]) -> list[Candidate]:
    """Return the options for which a word of the layer's name speaks."""
    return [o for o in options if o.kind.hint and re.search(o.kind.hint, layer.module, re.I)]


def _may_read(options: list[Candidate], channels: int) -> bool:
    """Return whether a layer with these candidates could read an image of so many channels."""
    for option in options:
        if option.kind.name == "linear" and channels > 1 and option.weight[1] % channels == 0:
            return True
        if channels == (option.input_channels if option.is_convolution else option.width):
            return True
    return False
