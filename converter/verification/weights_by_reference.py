"""The `weights` level with a reference: the plan is undone on DST, and the result is hashed."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from math import isclose
from typing import NamedTuple

from ..common.lazy import np
from ..common.parallel import run_all
from ..common.text import first_few, plural
from ..live_models.findings import Finding
from ..tensors import boxes, views
from ..tensors import operations as ops
from ..tensors.computed import cast
from ..tensors.differences import are_equal
from ..tensors.dtypes import BFLOAT16
from ..tensors.statistics import statistics
from ..tensors.tensor import Tensor
from ..tensors.values import Value
from .expectation import Expectation
from .references.digests import Digest, Recorded, digest_of
from .references.reference import Reference
from .results import Outcome
from .weights_level import allowance_for, check_weights, misfit_of, overflow_of, tally_of

_EXPLAINED = 20


def against_reference(expected: Expectation, reference: Reference) -> Outcome:
    """Check DST's weights by a reference. A source that is given must be the recorded one."""
    plan, recorded = expected.plan, reference.source.selection.tensors
    stored = {
        leaf.sources[0]: leaf.tensor
        for value in plan.outputs.values()
        for leaf in _leaves(value)
        if not isinstance(leaf.tensor, Recorded)
    }
    if not stored:
        return _WithoutSource(expected).outcome()
    findings: list[Finding] = []

    def compare(name: str) -> None:
        known = recorded.get(name)
        if not isinstance(known, Recorded) or not _is_the_recorded(stored[name], known):
            findings.append(Finding(name, "it is not the tensor that the reference was made of"))

    run_all(partial(compare, name) for name in stored)
    return check_weights(expected).also(sorted(findings), "the source is not the recorded one")


def _is_the_recorded(tensor: Tensor, recorded: Recorded) -> bool:
    """Return whether a tensor is the recorded one. A merged one's bits vary by machine."""
    if recorded.largest_update:
        return isclose(tensor.largest_update, recorded.largest_update, rel_tol=1e-4)
    return digest_of(tensor) in recorded.digests.values()


def _leaves(value: Value) -> Iterator[Value]:
    """Yield the source's stored tensors behind a value."""
    if not value.inputs and value.sources:
        yield value
    for input in value.inputs:
        yield from _leaves(input)


def _is_known(value: Value) -> bool:
    return all(getattr(leaf.tensor, "is_whole", True) for leaf in _leaves(value))


class _Recovered(NamedTuple):
    """One of the source's tensors, as DST's give it back."""

    recorded: Recorded
    tensor: Tensor  # in DST's dtype
    outputs: tuple[str, ...]


class _WithoutSource:
    """Checks DST by a reference alone: directly for the tensors that it holds, else by hash."""

    def __init__(self, expected: Expectation) -> None:
        self._expected = expected
        outputs, actual = expected.plan.outputs, expected.actual
        self._values = {
            name: value
            for name, value in outputs.items()
            if name in actual and not _is_known(value) and not misfit_of(name, value, actual[name])
        }
        self._recovered: list[_Recovered] = []
        self._parts: dict[Hashable, dict[int, tuple[Tensor, tuple[str, ...]]]] = {}

    def outcome(self) -> Outcome:
        """Compare by hash, or at the kept values where a tensor's operations cannot be undone."""
        (plan, actual, spare, _), values = self._expected, self._values
        rest = plan._replace(outputs={n: v for n, v in plan.outputs.items() if n not in values})
        tally = tally_of(
            Expectation(rest, {n: t for n, t in actual.items() if n not in values}, spare)
        )
        for name, value in values.items():
            self._undo(value, actual[name], (name,))
        findings, hashed = self._by_hashes()
        recast = [
            name for name, value in values.items() if value.tensor.dtype != actual[name].dtype
        ]
        for name in recast:
            findings += overflow_of(name, values[name].tensor, actual[name])
        sampled = [name for name in values if name not in hashed]
        findings += [
            Finding(name, "it differs at the values that the reference holds of it")
            for name in sampled
            if not self._agrees_where_known(name)[1]
        ]
        outcome = tally._replace(
            findings=[*findings, *self._untied(), *tally.findings],
            compared=tally.compared + len(values),
            recast=tally.recast + len(recast),
        ).outcome(len(plan.outputs))
        summary = outcome.summary
        if sampled and not outcome.findings:
            summary = (
                f"{plural(outcome.details['compared'] - len(sampled), 'tensor')} match, but no "
                f"hash can tell {first_few(sampled, 3)}, which the reference knows only in part"
            )
        return outcome._replace(summary=summary, details={**outcome.details, "unhashed": sampled})

    def _undo(self, value: Value, have: Tensor, outputs: tuple[str, ...]) -> None:
        """Invert the operations of `value` on `have`, DST's tensor. Casts are left for last."""
        operation = value.operation
        if isinstance(value.tensor, Recorded) and not value.inputs:
            self._recovered.append(_Recovered(value.tensor, have, outputs))
        elif isinstance(operation, (ops.CastFloats, ops.Reinterpret)):
            self._undo(value.inputs[0], have, outputs)
        elif isinstance(operation, ops.Split):
            self._gather(value.inputs[0], operation, have, outputs)
        elif operation.only_moves and not isinstance(operation, ops.CastExactly):
            for part, input_value in enumerate(value.inputs):
                if inverse := operation.inverse(part):
                    self._undo(input_value, inverse.apply(have), outputs)

    def _gather(
        self, whole: Value, split: ops.Split, have: Tensor, outputs: tuple[str, ...]
    ) -> None:
        """Collect one part of a split, and invert the split once all the parts are there."""
        key = whole.sources, whole.history, split.rows, split.groups, have.dtype
        parts = self._parts.setdefault(key, {})
        parts.setdefault(split.part, (have, outputs))
        if len(parts) == len(split.rows):
            tensors, names = zip(*(part for _, part in sorted(self._parts.pop(key).items())))
            self._undo(whole, split.inverse().apply(*tensors), sum(names, ()))

    def _by_hashes(self) -> tuple[list[Finding], set[str]]:
        """Return the findings of the hashes, and the outputs that a hash has checked."""
        found: dict[int, tuple[Digest, Digest]] = {}

        def hash_one(number: int) -> None:
            if pair := self._digests(self._recovered[number]):
                found[number] = pair

        run_all(partial(hash_one, number) for number in range(len(self._recovered)))
        wrong = {
            self._recovered[n]: pair for n, pair in sorted(found.items()) if pair[0] != pair[1]
        }
        hashed = {name for number in found for name in self._recovered[number].outputs}
        findings: dict[str, Finding] = {}
        for number, recovered in enumerate(wrong):
            agreements = {name: self._agrees_where_known(name) for name in recovered.outputs}
            is_merged = recovered.recorded.largest_update > 0
            if any(near and (is_merged or not same) for same, near in agreements.values()):
                hashed -= set(recovered.outputs)  # another program has rounded it in another way
                continue
            cause = _cause(recovered, wrong) if number < _EXPLAINED else ""
            differing = [name for name, (is_same, _) in agreements.items() if not is_same]
            for name in differing or recovered.outputs:
                is_slight = not differing and not cause and number < _EXPLAINED
                said = "only some of its elements were changed" if is_slight else cause
                findings[name] = Finding(name, "its hash is not the recorded one", said)
        return list(findings.values()), hashed

    def _digests(self, recovered: _Recovered) -> tuple[Digest, Digest] | None:
        """Return the recorded digest and DST's, or None if none was recorded for that dtype."""
        digests, have = recovered.recorded.digests, recovered.tensor
        meant = recovered.recorded.dtype if recovered.recorded.dtype.name in digests else BFLOAT16
        planned = self._values[recovered.outputs[0]].tensor.dtype
        narrowed = {d for d in (planned, have.dtype) if d != meant and d.size <= meant.size}
        dtype = narrowed.pop() if narrowed else meant
        if narrowed or dtype.name not in digests:  # it was rounded twice
            return None
        found = cast(have, dtype, "", True)
        is_exact = found is have or are_equal(cast(found, have.dtype, "", True), have)
        return digests[dtype.name], digest_of(found if is_exact else have)

    def _agrees_where_known(self, name: str) -> tuple[bool, bool]:
        """Return whether a tensor agrees at the kept values: exactly, and within rounding."""
        value, have = self._values[name], self._expected.actual[name]
        if not have.dtype.is_float:
            return True, True
        rtol, atol = allowance_for(value, have) or (0.0, 0.0)
        want, is_same = value.cast(have.dtype, name, True).tensor, True
        for box in boxes.cut(boxes.whole(have.shape), 1 << 22):
            with np.errstate(all="ignore"):
                a, b = (tensor.part(box).view(have.dtype.numpy) for tensor in (want, have))
                a, b = a[a == a].astype("f8"), b[a == a].astype("f8")
            is_same = is_same and np.array_equal(a, b)
            if not np.allclose(b, a, rtol, atol):
                return False, False
        return is_same, True

    def _untied(self) -> list[Finding]:
        """Return a finding for each pair that the plan takes for tied, but whose digests differ."""
        findings = []
        for first, second, is_read in self._expected.plan.equalities:
            leaves = [[leaf.tensor for leaf in _leaves(value)] for value in (first, second)]
            totals = [
                [{d.total for d in t.digests.values()} for t in leave if isinstance(t, Recorded)]
                for leave in leaves
            ]
            if is_read and totals[0] != totals[1]:
                problem = f"DST keeps it for '{second.sources[0]}' too, but their values differ"
                findings.append(Finding(first.sources[0], problem))
        return findings


def _cause(recovered: _Recovered, wrong: Mapping[_Recovered, tuple[Digest, Digest]]) -> str:
    """Return the likely reason why a hash differs, from whose values its total matches."""
    (recorded, found), figures = wrong[recovered], statistics(recovered.tensor)
    if figures.nan:
        return f"it holds {figures.nan:,} NaN"
    if figures.zeros == recovered.tensor.count:
        return "it is all zeros"
    if found.total == recorded.total:
        is_matrix = len(recovered.tensor.shape) == 2
        turned = is_matrix and digest_of(views.permute(recovered.tensor, (1, 0))) == recorded
        return "it is transposed" if turned else "its values are in another order"
    for other, (other_digest, there) in wrong.items():
        if other_digest.total == found.total:
            how = (
                "it is swapped with" if there.total == recorded.total else "it holds the values of"
            )
            return f"{how} {other.outputs[0]}"
    return ""
