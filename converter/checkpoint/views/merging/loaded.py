"""A base's tensors as transformers holds them in memory, and the way back to the stored ones."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ....common.names import natural
from ....registry.loading import LoadingStep, StepMatch
from ....tensors import views
from ....tensors.tensor import Tensor, Unreadable


class Loaded:
    """With no steps, the tensors are the stored ones."""

    def __init__(self, stored: Mapping[str, Tensor], steps: Sequence[LoadingStep]) -> None:
        self._stored, self._steps = stored, steps
        self.tensors: dict[str, Tensor] = {}
        self._origins: dict[str, str] = {}  # the stored name of each tensor that is only renamed
        self._splits: dict[str, StepMatch] = {}  # by stored name
        self._stacks: dict[
            str, tuple[LoadingStep, list[list[str]]]
        ] = {}  # each source's stored names
        for name, tensor in stored.items():
            self._add(name, tensor)
        for name, (step, sources) in self._stacks.items():
            with suppress(ValueError, IndexError):  # a base that lacks some fits no adapter
                for names in sources:
                    names.sort(key=natural)
                stacks = [views.stack([stored[expert] for expert in names]) for names in sources]
                self.tensors[name] = views.concatenate(stacks, step.axis % len(stacks[0].shape))

    def renamed(self, name: str) -> str:
        """Return a stored name after every step that only renames."""
        for step in self._steps:
            if step.action == "rename" and (found := step.match(name)):
                name = found.names[0]
        return name

    def _add(self, stored_name: str, tensor: Tensor) -> None:
        name = self.renamed(stored_name)
        matches = (step.match(name) for step in self._steps if step.action != "rename")
        found = next(filter(None, matches), None)
        if found is None:
            self.tensors[name], self._origins[name] = tensor, stored_name
        elif found.step.action == "stack":
            empty: list[list[str]] = [[] for _ in found.step.sources]
            _, sources = self._stacks.setdefault(found.names[0], (found.step, empty))
            sources[found.source].append(stored_name)
        elif found.step.action == "split" and tensor.shape:
            self._splits[stored_name] = found
            self.tensors.update(zip(found.names, _parts(tensor, found.step.axis, len(found.names))))
        else:
            computed = Unreadable("one that transformers computes as it loads")
            self.tensors.update(dict.fromkeys(found.names, computed))

    def stored_with(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the stored tensors, with whatever differs in `tensors` put in their places."""
        changed = {name: new for name, new in tensors.items() if new is not self.tensors.get(name)}
        result = dict(self._stored)
        for stored_name, found in self._splits.items():
            if changed.keys().isdisjoint(found.names):
                continue
            parts = [changed.pop(name, tensors[name]) for name in found.names]
            result[stored_name] = views.concatenate(parts, found.step.axis % len(parts[0].shape))
        for name, tensor in changed.items():
            if name not in self._stacks:
                result[self._origins.get(name, name)] = tensor
                continue
            step, sources = self._stacks[name]
            for names, stack in zip(sources, _parts(tensor, step.axis, len(sources))):
                result.update((expert, views.entry(stack, at)) for at, expert in enumerate(names))
        return result


def _parts(tensor: Tensor, axis: int, count: int) -> list[Tensor]:
    axis %= len(tensor.shape)
    size = tensor.shape[axis] // count
    return [views.narrow(tensor, axis, at * size, size) for at in range(count)]
