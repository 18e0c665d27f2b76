"""Finds the optimizer's state, the scheduler's position and the epoch of a source."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...checkpoint.weights import Weights
from ...common.errors import MappingError, SourceError, listed
from ...common.records import Config
from ...formats.checkpoint import Checkpoint
from ...tensors import tree
from .dialect import Dialect, dialects
from .state import ONLY_THESE, Schedule, Training, as_number

_PLATEAU = ("best", "num_bad_epochs", "num_bad_steps", "cooldown_counter")
_DEEPEST = 3


class SavedOptimizer(NamedTuple):
    """An optimizer's state, where a checkpoint holds it."""

    path: tree.Path
    node: Mapping[Any, Any]
    dialect: Dialect


def _dicts(node: Any, path: tree.Path = ()) -> Iterator[tuple[tree.Path, dict[Any, Any]]]:
    if isinstance(node, dict):
        yield path, node
    if len(path) < _DEEPEST:
        for key, value in tree.children(node):
            yield from _dicts(value, (*path, key))


def optimizers_in(root: Any) -> list[SavedOptimizer]:
    """Every dict of a checkpoint's tree that some dialect recognises."""
    found = []
    for path, node in _dicts(root):
        if dialect := next(
            (known for known in dialects().values() if known.recognises(node)), None
        ):
            found.append(SavedOptimizer(path, node, dialect))
    return found


def read_training(
    source: Weights, apart: Sequence[Checkpoint], named: str | None, given: Config
) -> Training:
    """`apart` are further files of the run. If the user `named` one, the optimizer is in that."""
    label, roots = (
        source.checkpoint.label,
        [checkpoint.tree for checkpoint in (source.checkpoint, *apart)],
    )
    found = [saved for root in (roots[1:] if named else roots) for saved in optimizers_in(root)]
    if not found:
        raise SourceError(
            f"{named or label}: it holds no optimizer state.",
            "If that was saved in another file, pass --optimizer FILE.",
        )
    fitting, misfits = [], []
    for path, node, dialect in found:
        try:
            training = dialect.read(node, source, given)
        except MappingError as error:
            misfits.append(error)
            continue
        except (TypeError, LookupError, AttributeError, ValueError):
            raise SourceError(f"{label}: its optimizer state makes no sense.", ONLY_THESE) from None
        training.keys["optimizer"] = path[0] if len(path) == 1 else "optimizer"
        fitting.append(training)
    if len(fitting) > 1:
        raise MappingError(
            f"{label}: several optimizers fit the selected model:\n"
            f"{listed('/'.join(saved.path) for saved in found)}",
            "Save the right one in a file of its own, and pass --optimizer FILE.",
        )
    if not fitting:
        raise misfits[0]
    _read_plain_values(fitting[0], roots)
    _read_schedule(fitting[0], roots)
    return fitting[0]


def _read_plain_values(training: Training, roots: list[Any]) -> None:
    for root in roots:
        if isinstance(root, dict):
            values = tree.children(root)
            training.plain.update((k, v) for k, v in values if isinstance(v, (int, float, str)))


def _read_schedule(training: Training, roots: list[Any]) -> None:
    """The first dict that holds a position is taken for the scheduler."""
    position_keys = {dialect.position_key for dialect in dialects().values()}
    found = [
        (path, node, node[key])
        for root in roots
        for path, node in _dicts(root)
        for key in sorted(position_keys & node.keys())[:1]
        if path and isinstance(node[key], int)
    ]
    if not found:
        return
    path, node, position = found[0]
    rates = node.get("_last_lr") or ([node["last_lr"]] if "last_lr" in node else [])
    plateau = {key: as_number(node[key]) for key in _PLATEAU if key in node}
    training.schedule = Schedule(position, [float(as_number(rate)) for rate in rates], plateau)
    is_inside = path[0] in {dialect.scheduler_key for dialect in dialects().values()}
    training.keys["scheduler"] = path[0] if len(path) == 1 and not is_inside else "scheduler"
    if len(found) > 1:
        training.lose(
            "scheduler",
            f"Of several schedulers, only the position of {'/'.join(path)} is carried. Step the "
            f"others to {position}.",
        )
