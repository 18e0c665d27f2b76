"""The dialects that list an optimizer's parameters by number, in `param_groups`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...checkpoint.weights import Weights
from ...common.errors import MappingError
from ...common.names import unwrapped
from ...common.records import Config, Json
from ...common.remarks import Code, Remark
from ...storage.output import Contents
from ...tensors.boxes import Shape
from ...tensors.tensor import Tensor
from . import numbering
from .dialect import Dialect, Placement
from .state import ONLY_THESE, Group, Schedule, Training, as_number

_ADAM = {"lr": None, "betas": None, "eps": 1e-8, "weight_decay": None, "amsgrad": False}
_SGD = {"lr": None, "momentum": None, "dampening": 0.0, "weight_decay": None, "nesterov": False,
        "maximize": False}  # fmt: skip
# These say how one framework runs an optimizer, and mean nothing to another.
_NOT_SETTINGS = ("fused", "foreach", "capturable", "differentiable")


class NumberedDialect(Dialect):
    """Reads and writes `{"state": {number: slots}, "param_groups": [...]}`."""

    def settings_of(self, group: Config) -> Json:
        """The settings of one of the saved groups."""
        return dict(group)

    def saved_group(self, training: Training, settings: Json) -> Json:
        """A group as it is saved, less its parameters' numbers."""
        return settings

    def saved_state(self, training: Training, entries: dict[int, Json]) -> dict[Any, Any]:
        """The dict under `state`, from the slots of each parameter."""
        raise NotImplementedError

    def saved_scheduler(self, training: Training, schedule: Schedule) -> Json:
        """The scheduler's own state dict."""
        counters, rates = self.position(training, schedule)
        return {**counters, "_last_lr": rates}

    def saved_settings(self, node: Mapping[Any, Any]) -> Json:
        groups = node["param_groups"]
        settings = self.settings_of(groups[0]) if groups else {}
        return {key: value for key, value in settings.items() if not key.startswith("param")}

    def read(self, node: Mapping[Any, Any], source: Weights, given: Config) -> Training:
        state, groups = node["state"], node["param_groups"]
        entries = [[state.get(number) or {} for number in group["params"]] for group in groups]
        settings = [self.settings_of(group) for group in groups]
        self._require_known_kind(entries, settings, source.checkpoint.label)
        training, meanings = Training(origin=self.title), self.meanings
        if len(groups) > 1 and "param_names" not in settings[0]:
            text = "The optimizer's groups list no names, so they are told by their shapes."
            training.remarks.append(Remark(Code.TRAINING_STATE, text))
        for names, group, group_settings in zip(
            _names(entries, settings, source), entries, settings
        ):
            kept = {
                k: as_number(v)
                for k, v in group_settings.items()
                if k not in ("params", "param_names")
            }
            training.groups.append(Group(names, kept))
            for name, entry in zip(names, group):
                slots = {meanings[k]: v for k, v in entry.items() if k != "step" and v is not None}
                if slots:
                    training.slots[name] = slots
                    training.steps[name] = int(as_number(entry.get("step", state.get("step", 0))))
        return training

    def _require_known_kind(
        self, entries: list[list[Json]], settings: list[Json], label: str
    ) -> None:
        keys = {key for group in entries for entry in group for key in entry}
        unknown = keys - {*self.slots.values(), "step"}
        # RAdam's state has Adam's names, but it has no amsgrad.
        if unknown or any(
            "amsgrad" not in setting and "nesterov" not in setting for setting in settings
        ):
            sign = ", ".join(sorted(unknown)) or "by its settings"
            raise MappingError(f"{label}: its optimizer is of another kind ({sign}).", ONLY_THESE)

    def write(self, training: Training, placement: Placement) -> Contents:
        entries: dict[int, Json] = {}
        groups = []
        for group in training.groups:
            numbers = list(range(len(entries), len(entries) + len(group.names)))
            for number, name in zip(numbers, group.names):
                slots = training.slots.get(name, {})
                entries[number] = {self.slots[slot]: tensor for slot, tensor in slots.items()}
            saved = self.saved_group(training, _complete_settings(training, group))
            groups.append({**saved, "params": numbers})
        optimizer = {"state": self.saved_state(training, entries), "param_groups": groups}
        key = "model" if placement.key == "." or "/" in placement.key else placement.key
        content = {**training.plain, key: placement.weights, training.keys["optimizer"]: optimizer}
        if training.schedule:
            content[training.keys["scheduler"]] = self.saved_scheduler(training, training.schedule)
        if not placement.is_in_order:
            training.remarks.append(_about_order(training, placement))
        return Contents(content)


def _about_order(training: Training, placement: Placement) -> Remark:
    """Return the remark on a guessed order. Only the states of equal shapes could swap unseen."""
    shapes = Counter(placement.weights[name].shape for name in training.slots)
    alike = [name for name in training.slots if shapes[placement.weights[name].shape] > 1]
    return Remark(
        Code.GUESSED_ORDER,
        "The optimizer's state goes by the order of the target's parameters, which is not known.",
        alike,
        "Pass --like with a fresh save of the target's model.",
        lowered_to=None if alike else "warning",
    )


def _names(entries: list[list[Json]], settings: list[Json], source: Weights) -> list[list[str]]:
    """The weights of each group: as it lists them, or else as the shapes of its slots show."""
    tensors, label = source.selection.tensors, source.checkpoint.label
    if not all("param_names" in setting for setting in settings):
        shapes = [[_shape_of(entry) for entry in group] for group in entries]
        return numbering.names_of(shapes, tensors, label)
    stored = dict(zip(unwrapped(list(tensors)), tensors)) | {name: name for name in tensors}
    saved = iter(unwrapped([name for setting in settings for name in setting["param_names"]]))
    names = [[stored.get(next(saved), "") for _ in group] for group in entries]
    if any("" in group for group in names):
        raise MappingError(f"{label}: the optimizer's parameters are not the selected model's.")
    return names


def _shape_of(entry: Json) -> Shape | None:
    for key, value in entry.items():
        if key != "step" and isinstance(value, Tensor):
            return value.shape
    return None


def _complete_settings(training: Training, group: Group) -> Json:
    """Loading a state replaces the optimizer's own settings, so none may be made up."""
    settings: Json = dict(_ADAM if training.is_adam else _SGD)
    if "peak" in training.slot_names:
        settings["amsgrad"] = True
    if not training.slots and not training.is_adam:
        settings["momentum"] = 0.0
    settings.update((k, v) for k, v in group.settings.items() if k not in _NOT_SETTINGS)
    if missing := [name for name, value in settings.items() if value is None]:
        flags = " ".join(f"--set {name}=VALUE" for name in missing)
        raise MappingError(
            f"{training.origin}'s file does not hold the optimizer's {', '.join(missing)}, and the "
            "target's must.",
            f"Pass {flags}. {training.usual_settings}".strip(),
        )
    return settings
