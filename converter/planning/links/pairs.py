"""Pairs of layers, which are a short way to state the links between all their tensors."""

import re
from dataclasses import dataclass, field

from ...common.errors import MappingError
from ...common.names import split_leaf
from ...registry import conventions, patterns
from ...registry.conventions import Convention
from ...registry.settings import Settings
from ...registry.storage_recipes import Recipe
from ...tensors.boxes import Shape, squeezed
from ...tensors.operations import ReorderPixels, Transpose
from ...tensors.values import Value
from ..layers.layer_finder import default_settings, stored
from ..layers.model import FileModel
from ..plan import Equality, LayerPair, Parity, Probe
from .link import Link, Port, value_of

Roles = dict[str, Value]
RECURRENT = ("lstm", "gru", "rnn")
PARAMETER = "parameter"  # the kind of a tensor that is in no layer


@dataclass(frozen=True)
class Pair:
    """Which layer becomes which, and how its values must move beyond the conventions."""

    source: str  # a layer or a loose tensor; `[PART]` after a layer names a part of it
    target: str
    kind: str
    form: int = 0  # which of the target convention's ways to store the kind
    sizes: dict[str, int] = field(default_factory=dict)  # such as a Keras attention's heads
    shape: Shape | None = None  # of a loose tensor whose axes of size 1 differ
    flip: bool = False  # transposed, beyond what the conventions do
    flatten: int = 1  # the channels of the flattened image that it reads
    unflatten: int = 1  # and of the one that it makes
    shares: tuple[int, ...] = ()  # of a fused layer's rows, where they are not equal
    source_heads: int = 1  # a fused layer's parts alternate this many times
    target_heads: int = 1
    axes: tuple[int, ...] = ()  # of a loose tensor: the source's, in the target's order


def split_address(address: str) -> tuple[str, str]:
    """Split `attention[query]` into its layer and its part, which is "" for a plain name."""
    match = re.fullmatch(
        r"(.*)\[(query|key|value|output|\d+\.(?:for|back)ward|\d/\d)\]", address, re.DOTALL
    )
    return (match[1], match[2]) if match else (address, "")


def split_role(role: str) -> tuple[str, str]:
    """Split a role such as `query.weight` into its part and its leaf."""
    part, _, rest = role.rpartition(".")
    return part, rest


def add_pairs(port: Port, pairs: list[Pair], source: FileModel, target: Convention) -> None:
    """Add a link for each tensor of the pairs' target layers. Raises if a pair does not fit."""
    port.parity, port.is_by_layers = Parity(source.convention.name, source.stored_values), True
    _PairLinker(source, target, port).run(pairs)


def layer_kind(pair: Pair, part: str) -> str:
    """Return the kind of the whole layer: a part such as `query` belongs to an attention."""
    return "attention" if part.isalpha() else pair.kind


def _fusion(pair: Pair, part: str, rows: int, heads: int) -> tuple[int, int, Recipe]:
    number, count = map(int, part.split("/"))
    if not 0 < number <= count or len(pair.shares) not in (0, count):
        raise ValueError(f"it has no part {part}")
    shares = tuple(rows * share // sum(pair.shares) for share in pair.shares)
    return number - 1, count, Recipe(groups=heads, shares=shares)


class _PairLinker:
    """Reads each pair's tensors into roles, and stores the roles as the target's layers."""

    def __init__(self, source: FileModel, target: Convention, port: Port) -> None:
        self._source, self._target, self._port = source, target, port
        self._read: dict[tuple[str, str], Roles] = {}
        self._unused_parts: dict[str, set[str]] = {}

    def run(self, pairs: list[Pair]) -> None:
        """Add the links, the layers that a forward check compares, and the drops."""
        layers: dict[str, list[tuple[Pair, Roles]]] = {}
        for pair in pairs:
            try:
                roles = self._changed(pair, self._roles(pair))
            except ValueError as error:
                raise _misfit(pair, error) from None
            layers.setdefault(split_address(pair.target)[0], []).append((pair, roles))
        for module, parts in layers.items():
            try:
                names = self._store(module, parts)
            except ValueError as error:
                raise _misfit(parts[0][0], error) from None
            for pair, _ in parts:
                self._probe(pair, names, is_last=pair is parts[-1][0])
        self._drop_copies_and_counts()

    def _layer_roles(self, module: str, kind: str) -> Roles:
        if (module, kind) not in self._read:
            layer = self._source.by_module.get(module)
            reading = layer and next((r for r in layer.readings if r.kind.name == kind), None)
            if not layer or not reading:
                raise ValueError(f"the source has no such {kind} layer")
            self._read[module, kind] = layer.roles(reading, self._source.values, default_settings())
        return self._read[module, kind]

    def _roles(self, pair: Pair) -> Roles:
        """Return the source's side of a pair, as the reference framework would store it."""
        if pair.kind == PARAMETER:
            if pair.source not in self._source.values:
                raise ValueError("the source has no such tensor")
            return {"weight": self._source.values[pair.source]}
        module, part = split_address(pair.source)
        roles = self._layer_roles(module, layer_kind(pair, part))
        if "/" in part:
            rows = roles["weight"].tensor.shape[0]
            at, count, recipe = _fusion(pair, part, rows, pair.source_heads)
            parts = {f"{n + 1}/{count}" for n in range(count)}
            roles = {
                role: value.then(recipe.join_into(value.tensor, count, Settings()).inverse(at))
                for role, value in roles.items()
            }
        elif part:
            parts = {split_role(role)[0] for role in roles}
            roles = {split_role(r)[1]: v for r, v in roles.items() if split_role(r)[0] == part}
            if not roles:
                raise ValueError(f"it has no part {part}")
        if part:
            self._unused_parts.setdefault(module, parts).discard(part)
        return roles

    def _changed(self, pair: Pair, roles: Roles) -> Roles:
        """Apply to a layer's roles the rearrangements that the pair states."""
        roles = {role: self._with_pixels_moved(pair, role, value) for role, value in roles.items()}
        if pair.axes:
            roles["weight"] = _weight(roles).then(Transpose(pair.axes))
        if pair.flip and "/" not in split_address(pair.target)[1]:
            roles["weight"] = _transposed(_weight(roles))
        return roles

    def _with_pixels_moved(self, pair: Pair, role: str, value: Value) -> Value:
        """Reorder the columns that read a flattened image, and the rows that make one."""
        rank, is_linear = len(value.tensor.shape), pair.kind == "linear"
        to_channels_last = not self._source.convention.channels_last
        is_vector = rank == 1 and role != "count"
        reads = rank == 2 if is_linear else is_vector
        if pair.flatten > 1 and reads:
            value = value.then(ReorderPixels(rank - 1, pair.flatten, to_channels_last))
        if pair.unflatten > 1 and (rank == 2 or is_vector):
            value = value.then(ReorderPixels(0, pair.unflatten, to_channels_last))
        return value

    def _store(self, module: str, parts: list[tuple[Pair, Roles]]) -> tuple[str, ...]:
        """Plan one layer of the target from its parts. Returns its tensors' names."""
        first = parts[0][0]
        if first.kind == PARAMETER:
            for pair, part_roles in parts:
                value = part_roles["weight"]
                shaped = value if pair.shape is None else value.reshaped(pair.shape)
                self._port.links.append(Link.of(module, shaped))
            return (module,)
        by_part = {split_address(pair.target)[1]: roles for pair, roles in parts}
        part = next(iter(by_part))
        if len(by_part) < len(parts):
            raise ValueError("several layers are paired with that target")
        if "/" in part:
            _, count, recipe = _fusion(first, part, 0, first.target_heads)
            pieces = [by_part.get(f"{n + 1}/{count}", {}) for n in range(count)]
            if any(piece.keys() != by_part[part].keys() for piece in pieces):
                raise ValueError("a part of the target is missing")
            roles = {
                role: recipe.store([piece[role] for piece in pieces], Settings())
                for role in pieces[0]
            }
            if first.flip:
                roles["weight"] = _transposed(roles["weight"])
        else:
            roles = {
                f"{p}.{r}".lstrip("."): v
                for p, part_roles in by_part.items()
                for r, v in part_roles.items()
            }
        kind = conventions.kind(layer_kind(first, part))
        forms = self._target.forms.get(kind.name, [])[first.form :]
        settings = default_settings(first.sizes)
        outputs = next(
            (found for form in forms if (found := stored(kind, form, roles, settings))), None
        )
        if outputs is None:
            raise ValueError(f"{self._target.name} has no such {kind.name} layer")
        names = [
            self._target.join(module, p if "{_n}" in p else patterns.render(p, i))
            for p, i, _ in outputs
        ]
        names = [name.replace("{_n}", "") for name in names]
        for name, (_, _, value) in zip(names, outputs):
            self._port.links.append(Link.of(name, value))
        return tuple(names)

    def _probe(self, pair: Pair, names: tuple[str, ...], is_last: bool) -> None:
        """Record where the forward check can compare the pair's outputs, if it can."""
        if (
            pair.kind == PARAMETER
            or pair.unflatten > 1
            or (pair.flatten > 1 and pair.kind != "linear")
        ):
            return
        module = split_address(pair.source)[0]
        if pair.kind in RECURRENT:
            roles = list(self._layer_roles(module, pair.kind))
            if not is_last or split_role(roles[-1])[0] != split_address(pair.source)[1]:
                return
        rows = _weight(self._roles(pair)).tensor.shape[0] if pair.shares else 0
        probes = [
            _probe(pair, address, convention, heads, rows)
            for address, convention, heads in (
                (pair.source, self._source.convention, pair.source_heads),
                (pair.target, self._target, pair.target_heads),
            )
        ]
        if probes[0] and probes[1]:
            self._port.layers.append(LayerPair(pair.kind, probes[0], probes[1], names))

    def _drop_copies_and_counts(self) -> None:
        """Drop the unused tensors that are copies or step counts, and list the unused parts."""
        port, values = self._port, self._source.values
        used = {source for link in port.links for source in value_of(link, values).sources}
        for (module, kind), roles in self._read.items():
            layer = self._source.by_module[module]
            reading = next(r for r in layer.readings if r.kind.name == kind)
            for below, (rule, index) in reading.members.items():
                value = values[layer.names[below]]
                if used.issuperset(value.sources) or self._unused_parts.get(module):
                    continue
                role = patterns.render(rule.roles[0], (("n", 0), *index))
                if reading.kind.role(role).default is not None:
                    port.dropped[layer.names[below]] = reading.kind.role(role).reason
                else:  # a framework may list each recurrent weight under two names
                    port.equalities.append(Equality(roles[role], value))
                    port.dropped[layer.names[below]] = f"a copy of {roles[role].sources[0]}"
        for name, original in self._source.ties.items():
            if used.isdisjoint(values[name].sources) and used.issuperset(values[original].sources):
                port.equalities.append(Equality(values[original], values[name]))
                port.dropped[name] = f"tied to {original}"
        for module, parts in self._unused_parts.items():
            port.unused_parts += [f"{module}[{part}]" for part in sorted(parts)]


def _probe(pair: Pair, address: str, convention: Convention, heads: int, rows: int) -> Probe | None:
    module, part = split_address(address)
    if "/" in part:
        at = int(part.partition("/")[0]) - 1
        total = rows * sum(pair.shares) // pair.shares[at] if pair.shares else 0
        return Probe(module, *_fusion(pair, part, total, heads))
    if not part.isalpha():
        return Probe(module)
    rules = {rule.roles: rule.name for rule in convention.forms["attention"][0]}
    if not convention.channels_last and ("query.weight",) in rules:  # four layers that are called
        return Probe(convention.join(module, split_leaf(rules[(f"{part}.weight",)])[0]))
    return Probe(module) if part == "output" else None


def _weight(roles: Roles) -> Value:
    return roles.get("weight") or next(iter(roles.values()))


def _transposed(value: Value) -> Value:
    shape = value.tensor.shape
    matrix = value.reshaped(shape if len(shape) == 2 else squeezed(shape))
    if len(matrix.tensor.shape) != 2:
        raise ValueError("only a matrix can be flipped")
    return matrix.then(Transpose())


def _misfit(pair: Pair, error: ValueError) -> MappingError:
    return MappingError(
        f"'{pair.source}' cannot become '{pair.target}': {error}.", "Correct that pair."
    )
