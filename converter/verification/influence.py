"""Which of the target's parameters had a part in a value that was compared, and which had none."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..common.lazy import Array, np
from ..common.names import natural, split_leaf
from ..common.records import Json
from ..frameworks.child.messages import ROUTERS
from ..frameworks.processes import Refused
from ..live_models.input_batches import length_of
from ..live_models.layer_comparison import Compared
from ..live_models.live_model import Run, Side
from ..live_models.sketches import unpadded
from ..live_models.trials import Trial, reached_experts
from ..registry import words

_EXPERT = re.compile(r"(|.*?[./])(?:routed_|local_)?(?:experts|expert_bank)[./](?:(\d+)[./])?")
_NORM = re.compile(r"(norm|\b[bl]n)[^./]*(/vars)?$", re.IGNORECASE)
_WORK = 4e9  # parameters times runs, for trying tensors one by one
_LEAST_RUNS, _MOST_RUNS = 8, 100


class Influence:
    """Counts the parameters that a check covered: layers whole, tables by row, experts by use."""

    def __init__(self, target: Side) -> None:
        self._target = target
        self._tensors = {
            name: tensor
            for name, tensor in target.weights.items()
            if tensor.dtype.is_float and tensor.count and not words.is_buffer(name, tensor)
        }
        self._whole: set[str] = set()
        self._rows: dict[str, set[bytes]] = defaultdict(set)  # each row that a table gave
        self._tokens: set[int] = set()
        self._longest = 0
        self._output_widths: set[int] = set()
        self._layer_widths: set[int] = set()
        self._routed: tuple[list[Run], list[Run]] = [], []  # the source's runs, and the target's

    def add(self, trial: Trial, run: Run, compared: Sequence[Compared]) -> None:
        """Count in one batch, and the target's run of it."""
        if length := length_of(trial.batch):
            self._tokens.update(next(iter(trial.batch.values())).ravel().tolist())
            self._longest = max(self._longest, length)
        if trial.is_whole:
            self._routed[0].append(trial.run)
            self._routed[1].append(run)
        for layer in compared:
            if layer.pair is None:
                self._output_widths.update(run.array(f"output {layer.target_call}").shape[-1:])
                continue
            names = [name for name in layer.pair.tensors if name in self._tensors]
            kind = run.classes.get(layer.pair.target.module, "").lower()
            is_table = layer.pair.kind == "embedding" or kind.endswith("embedding")
            if is_table and len(names) == 1 and len(self._tensors[names[0]].shape) == 2:
                values = unpadded(run.array(f"layer {layer.target_call}"), trial.mask)
                self._add_rows(names[0], values)
            elif names:
                self._whole.update(names)
                self._layer_widths.update(size for n in names for size in self._tensors[n].shape)

    def _add_rows(self, name: str, values: Array) -> None:
        if values.shape[-1:] != self._tensors[name].shape[1:]:  # it is the output layer too
            self._whole.add(name)
            return
        self._rows[name].update(
            map(bytes, np.ascontiguousarray(values).reshape(-1, values.shape[-1]))
        )

    def report(self, folder: str, first: Trial) -> Json:
        """Return the share of parameters that affected a compared value, and list the others."""
        shares = dict.fromkeys(self._whole, (1.0, ""))
        shares = {**self._of_tables(), **self._of_experts(), **shares}
        tried = self._tried([name for name in self._tensors if name not in shares], folder, first)
        shares.update({**tried, **self._of_unseen_tables([n for n in tried if tried[n][0]])})
        best: dict[object, tuple[float, str, str]] = {}  # tied tensors count once
        for name in self._tensors:
            value = self._target.plan.outputs.get(name)
            key = value.tensor.identity if value else name
            if key not in best or shares[name][0] > best[key][0]:
                best[key] = (*shares[name], name)
        counts = {name: self._tensors[name].count for *_, name in best.values()}
        others: list[Json] = [
            {"tensor": name, "parameters": round((1 - share) * counts[name]), "reason": reason}
            for share, reason, name in best.values()
            if share < 1
        ]
        others.sort(key=lambda entry: -entry["parameters"])
        total, left = sum(counts.values()), sum(entry["parameters"] for entry in others)
        return {
            "parameters": total,
            "influenced": total - left,
            "share": 1 - left / max(total, 1),
            "others": others,
        }

    def _of_tables(self) -> dict[str, tuple[float, str]]:
        return {name: self._of_a_table(name, len(seen)) for name, seen in self._rows.items()}

    def _of_unseen_tables(self, moving: list[str]) -> dict[str, tuple[float, str]]:
        """Estimate the share of rows that the inputs used, for embeddings that were not hooked."""
        layers, shares = self._target.plan.parity.layers, {}
        tables = {name for pair in layers if pair.kind == "embedding" for name in pair.tensors}
        for name in tables.intersection(moving) if self._tokens else ():
            holds_tokens = self._tensors[name].shape[0] > max(self._tokens)
            count = len(self._tokens) if holds_tokens else self._longest
            shares[name] = self._of_a_table(name, count, "about ")
        return shares

    def _of_a_table(self, name: str, seen: int, about: str = "") -> tuple[float, str]:
        rows = self._tensors[name].shape[0]
        gives_logits = rows in self._output_widths - self._layer_widths
        count = rows if gives_logits else min(seen, rows)
        return count / rows, f"the inputs looked up {about}{count:,} of its {rows:,} rows"

    def _of_experts(self) -> dict[str, tuple[float, str]]:
        """Return the share of each expert tensor that tokens reached in either model."""
        found = {name: match for name in self._tensors if (match := _EXPERT.match(name))}
        blocks = sorted({match[1] for match in found.values()}, key=natural)
        seen = [
            per_block
            for per_block in map(reached_experts, self._routed)
            if len(per_block) == len(blocks)
        ]
        if not blocks or not seen or len({tuple(map(len, per_block)) for per_block in seen}) > 1:
            return {}
        reached = {
            block: np.all(reached_in_runs, 0) for block, reached_in_runs in zip(blocks, zip(*seen))
        }
        shares = {}
        for name in self._tensors:
            if (match := found.get(name)) is None:
                module = split_leaf(name)[0]
                last = split_leaf(module)[1]
                if last in ROUTERS and module.removesuffix(last) in reached:
                    shares[name] = 1.0, ""
            elif match[2] and int(match[2]) < len(reached[match[1]]):
                shares[name] = (
                    float(reached[match[1]][int(match[2])]),
                    "no token went to this expert",
                )
            elif not match[2]:
                idle = ", ".join(map(str, np.flatnonzero(~reached[match[1]])))
                shares[name] = (
                    float(reached[match[1]].mean()),
                    f"no token went to the experts {idle}",
                )
        return shares

    def _tried(self, names: list[str], folder: str, first: Trial) -> dict[str, tuple[float, str]]:
        """Test whether other values in a tensor change the outputs, for the largest tensors."""
        parameters = sum(tensor.count for tensor in self._tensors.values())
        most = int(min(max(_WORK / max(parameters, 1), _LEAST_RUNS), _MOST_RUNS))
        largest = sorted(self._grouped(names), key=lambda group: -self._tensors[group[0]].count)[
            :most
        ]
        try:
            moves = self._target.influential(folder, first.batch, largest) if largest else {}
        except Refused:  # other values may make a model's own checks fail
            moves = {}
        reasons = {
            True: "",
            False: "other values in it leave the outputs as they are",
            None: "its layer was not compared, and its effect was not tried",
        }
        return {name: (float(bool(moves.get(name))), reasons[moves.get(name)]) for name in names}

    def _grouped(self, names: list[str]) -> list[list[str]]:
        """Group a norm's vectors, so that they are tested together as one layer."""
        groups: dict[object, list[str]] = defaultdict(list)
        for name in names:
            module, shape = split_leaf(name)[0], self._tensors[name].shape
            is_a_norms = len(shape) == 1 and _NORM.search(module)
            groups[(module, shape) if is_a_norms else name].append(name)
        return list(groups.values())
