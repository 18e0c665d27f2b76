"""The flags that pick tensors by name, and what they do before and after the mapping."""

from ..common.errors import MappingError, UsageError, nearest
from ..common.names import Rename, matches, split_leaf, unwrapped
from ..common.remarks import Code
from ..registry import conventions
from ..tensors import boxes
from ..tensors.dtypes import FLOAT32
from ..tensors.operations import Fold, ReorderPixels, Tie, Transpose
from ..tensors.tensor import Unreadable
from ..tensors.values import Value, add_value
from .draft import BY_DROP, Draft
from .request import Pairs, Request

_OF_LAYERS = ("kind", "flatten", "unflatten", "fused")
_ANSWERS = ("kind", "transpose")  # these say what a layer is


class Flags:
    """Applies a request's globs, and remembers which of them the mapping asked for."""

    def __init__(self, request: Request, has_template: bool = False) -> None:
        self.answers, self._edits, self._casting = request.answers, request.names, request.casting
        self.settings, self.harmless = dict(request.choice.settings), request.choice.harmless
        self._has_template = has_template
        self._globs: dict[str, Pairs] = {
            "drop": _affirmed(request.names.drop),
            "keep": _affirmed(request.answers.keep),
            "transpose": _affirmed(request.answers.transpose),
            **{flag: getattr(request.answers, flag) for flag in (*_OF_LAYERS, "axes")},
        }
        try:
            self._renames = [Rename(old, new) for old, new in request.names.rename]
        except ValueError as error:
            raise UsageError(f"--rename: {error}.") from None
        self._late_renames: list[Rename] = []
        self._kept: dict[str, Value] = {}
        self._transposed: dict[tuple[str, ...], Value] = {}
        self._dropped: dict[str, str] = {}
        self._dropped_by_user: list[str] = []
        self._idle_prefixes: list[str] = []
        self._idle_drops: list[str] = []
        self._excusing: set[str] = set()  # globs of --drop that name what the source lacks
        self._heeded: set[tuple[str, str]] = set()  # flags and globs that the mapping asked for
        self._before: dict[tuple[str, ...], Value] = {}

    @property
    def removed(self) -> list[str]:
        """The tensors that the flags keep from the mapping."""
        return [*self._kept, *self._dropped_by_user]

    def excuses(self, missing: str) -> bool:
        """Return whether --drop declares a missing tensor as intended."""
        globs = [glob for glob, _ in self._globs["drop"] if matches(missing, glob)]
        self._excusing.update(globs)
        return bool(globs) or any(name.endswith(missing) for name in self.removed)

    @property
    def kept_shapes(self) -> dict[str, boxes.Shape]:
        """The shapes of the tensors that were set aside, by name."""
        return {name: value.tensor.shape for name, value in self._kept.items()}

    def has(self, *flags: str) -> bool:
        """Return whether any of these flags was given."""
        return any(self._globs[flag] for flag in flags)

    def value_for(self, flag: str, name: str, value: Value) -> str | None:
        """Return the value of the last glob of `flag` that matches the tensor, or None."""
        if not self._globs[flag]:
            return None
        fitting = self._fitting(flag, name, value)
        self._heeded.update((flag, glob) for glob, _ in fitting)
        return fitting[-1][1] if fitting else None

    @property
    def answers_for_any(self) -> bool:
        """Whether `answers_for` can be true of any tensor."""
        return self.has(*_ANSWERS)

    def answers_for(self, name: str, value: Value) -> bool:
        """Return whether a flag states the kind of the tensor's layer, without using it up."""
        return any(self._fitting(flag, name, value) for flag in _ANSWERS)

    def _fitting(self, flag: str, name: str, value: Value) -> list[tuple[str, str]]:
        return [entry for entry in self._globs[flag] if _fits(flag, entry[0], name, value)]

    def axes_for(self, name: str, value: Value) -> tuple[int, ...] | None:
        """Return the order that --axes gives this tensor, if any."""
        if (text := self.value_for("axes", name, value)) is None:
            return None
        rank, order = len(value.tensor.shape), text.replace(" ", "").split(",")
        if sorted(order) != sorted(map(str, range(rank))):
            raise UsageError(
                f"--axes: '{name}' has {rank} axes, and '{text}' is no order of them.",
                f"List each once, as in {','.join(map(str, reversed(range(rank))))}.",
            )
        return tuple(map(int, order))

    def unheeded(self) -> list[tuple[str, str]]:
        """Return the name and value of each flag that no step of the mapping asked for."""
        return [
            (flag, glob if flag in ("keep", "transpose") else f"{glob}={said}")
            for flag, globs in self._globs.items()
            for glob, said in globs
            if flag != "drop" and (flag, glob) not in self._heeded
        ]

    def matches(self, flag: str, name: str, value: Value) -> bool:
        """Return whether a glob of `flag` fits the tensor. That glob then counts as heeded."""
        return self.value_for(flag, name, value) is not None

    def before(self, values: dict[str, Value], training_state: dict[str, str]) -> dict[str, Value]:
        """Strip, rename, drop and set aside. Returns what the mapping is to work on."""
        values = self._renamed(values)
        self._check_globs(values)
        self._before = {value.sources: value for value in values.values()}
        kinds = {type(value.tensor) for value in values.values()}
        is_readable = not any(issubclass(kind, Unreadable) for kind in kinds)
        if is_readable and not training_state and not self.has("drop", "keep", "transpose", "axes"):
            return dict(values)
        rest = {}
        for name, value in values.items():
            kept, turned = self._kept_and_turned(name, value)
            if self.matches("drop", name, value):
                self._dropped.update(dict.fromkeys(value.sources, BY_DROP))
                self._dropped_by_user += value.sources
            elif isinstance(value.tensor, Unreadable):
                raise value.tensor.error(f"'{name}'")
            elif kept and turned:
                raise UsageError(
                    f"Both --keep and --transpose match '{name}'.", "Narrow one of them."
                )
            elif kept:
                self._kept[name] = value
            elif not self._has_template and (axes := self.axes_for(name, value)):
                self._kept[name] = value.then(Transpose(axes))
            elif reason := training_state.get(value.sources[0]):
                self._dropped[value.sources[0]] = reason
            else:
                rest[name] = value
                if turned and len(value.tensor.shape) == 2:
                    self._transposed[value.sources] = value
                elif turned and len(value.tensor.shape) > 2:
                    raise UsageError(
                        f"--transpose matches '{name}' ({boxes.show(value.tensor.shape)}), which "
                        "is no matrix.",
                        "Narrow the glob. A mapping file's `as` permutes more axes.",
                    )
        return rest

    def _kept_and_turned(self, name: str, value: Value) -> tuple[bool, bool]:
        """Return whether --keep and --transpose apply now. With a template they apply later."""
        if not self._has_template:
            return self.matches("keep", name, value), self.matches("transpose", name, value)
        both = bool(self._fitting("keep", name, value) and self._fitting("transpose", name, value))
        return both, both

    def _renamed(self, values: dict[str, Value]) -> dict[str, Value]:
        if not self._edits.strip_prefix and not self._renames and "" not in values:
            return values
        names = list(values)
        for prefix in self._edits.strip_prefix:
            if not any(name.startswith(prefix) for name in names):
                self._idle_prefixes.append(prefix)
            whole = prefix.endswith((".", "/")) or not any(
                n.startswith((f"{prefix}.", f"{prefix}/")) for n in names
            )
            starts = (prefix,) if whole else (f"{prefix}.", f"{prefix}/")
            names = [name[len(starts[0]) :] if name.startswith(starts) else name for name in names]
        self._late_renames = [r for r in self._renames if not any(map(r.hits, names))]
        early = [rename for rename in self._renames if rename not in self._late_renames]
        return _named(values, [_rename(name, early) for name in names])

    def _check_globs(self, values: dict[str, Value]) -> None:
        """Raise if a glob matches no tensor. For --drop, that is only a warning."""
        if not self.has(*self._globs):
            return
        bare = list(zip(unwrapped(list(values)), values.values()))
        for flag, globs in self._globs.items():
            for glob, _ in globs:
                hits = [v for n, v in [*values.items(), *bare] if _fits(flag, glob, n, v)]
                if flag == "transpose" and hits and all(len(v.tensor.shape) < 2 for v in hits):
                    raise UsageError(
                        f"--transpose {glob} matches '{hits[0].sources[0]}', but no matrix."
                    )
                if hits:
                    continue
                problem = f"--{flag} {glob} matches no tensor."
                if flag != "drop":
                    raise UsageError(
                        problem, f"{nearest(glob, values)}`weightferry inspect` lists the names."
                    )
                self._idle_drops.append(glob)

    def after(self, draft: Draft) -> None:
        """Put back what was set aside, then transpose, cast and rename the outputs."""
        for name, value in self._kept.items():
            if name in draft.outputs and _gives_way(draft.outputs[name]):
                del draft.outputs[name]
            draft.add(name, value)
        self._transpose(draft)
        self._simplify(draft)
        self._cast(draft)
        for rename in self._late_renames:
            if not any(map(rename.hits, draft.outputs)):
                raise UsageError(
                    f"--rename {rename.old}={rename.new} matches no name.",
                    "OLD must be whole words of a name; write '*OLD*=*NEW*' for part of a word.",
                )
        if self._late_renames or self._edits.add_prefix:
            renamed = self.output_name
            draft.outputs = _named(draft.outputs, [renamed(name) for name in draft.outputs])
            draft.layers = [
                pair._replace(
                    target=pair.target._replace(module=renamed(f"{pair.target.module}.")[:-1]),
                    tensors=tuple(map(renamed, pair.tensors)),
                )
                for pair in draft.layers
            ]
        draft.dropped.update(self._dropped)
        draft.dropped_by_user.update(self._dropped_by_user)
        for prefix in self._idle_prefixes:
            draft.remark(
                Code.IDLE_FLAG, f"--strip-prefix {prefix} starts no name.", "--strip-prefix"
            )
        for glob in self._idle_drops:
            if glob not in self._excusing:
                draft.remark(Code.IDLE_FLAG, f"--drop {glob} matches no tensor.", "--drop")

    def output_name(self, name: str) -> str:
        """Return a name after --add-prefix and the renames that matched no source name."""
        return self._edits.add_prefix + _rename(name, self._late_renames)

    def _transpose(self, draft: Draft) -> None:
        """Apply --transpose in place of the mapping's operations, so it happens only once."""
        if not self._transposed:
            return
        for name, value in draft.outputs.items():
            if (source := self._transposed.get(value.sources)) is None or value.has(Tie):
                continue
            if value.tensor.count != source.tensor.count or value.has(ReorderPixels):
                raise UsageError(
                    f"--transpose matches '{source.sources[0]}', which the mapping rearranges "
                    "itself.",
                    "Leave the flag out, or add --mapping none.",
                )
            draft.outputs[name] = source.then(Transpose())

    def _simplify(self, draft: Draft) -> None:
        """Remove operations that undo each other."""
        for name, value in draft.outputs.items():
            source = self._before.get(value.sources, value)
            if source is value or source.tensor.shape != value.tensor.shape:
                continue
            if source.tensor.identity == value.tensor.identity:
                draft.outputs[name] = source.then(Tie()) if value.has(Tie) else source

    def _cast(self, draft: Draft) -> None:
        dtype, allow_overflow = self._casting
        convention = conventions.convention(draft.convention) if draft.convention else None
        if dtype is None and not (convention and convention.has_float32_only):
            return
        for name, value in draft.outputs.items():
            is_wide = convention and convention.needs_float32(name, value.tensor.shape)
            draft.outputs[name] = value.cast(FLOAT32 if is_wide else dtype, name, allow_overflow)


def _gives_way(value: Value) -> bool:
    """Return whether a value is only a default or a tie, which a kept tensor replaces."""
    last = value.history[-1] if value.history else None
    return last is not None and (last.is_default or isinstance(last, Tie))


def _affirmed(globs: tuple[str, ...]) -> Pairs:
    """Give each glob the value "yes", so that all flags have the same form."""
    return tuple((glob, "yes") for glob in globs)


def _fits(flag: str, glob: str, name: str, value: Value) -> bool:
    names = [name, *value.sources]
    if flag == "drop" and value.has(Fold):
        del names[2:]  # whoever drops a mask or a norm's vectors does not mean the weight
    if flag in _OF_LAYERS:
        names += [split_leaf(name)[0] for name in names]
    return any(matches(name, glob) for name in names) or matches(unwrapped([name])[0], glob)


def _rename(name: str, renames: list[Rename]) -> str:
    """Apply each rename that matches the original name, so that two can swap names."""
    for rename in [rename for rename in renames if rename.hits(name)]:
        name = rename(name)
    return name


def _named(values: dict[str, Value], names: list[str]) -> dict[str, Value]:
    named: dict[str, Value] = {}
    for name, value in zip(names, values.values()):
        if not name:
            raise MappingError(
                f"'{value.sources[0]}' would be left with no name.",
                "Change the prefix or the rename.",
            )
        add_value(named, name, value)
    return named


def stated_divisor(name: str, text: str, unit: object, size: int) -> int:
    """Return the number that the flag `name` states. Raises unless it divides `size`."""
    if not text.isdecimal() or not int(text) or size % int(text):
        raise UsageError(f"--{name}: '{unit}' has {size} rows there, which {text} does not divide.")
    return int(text)
