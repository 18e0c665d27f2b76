"""From two models and the source's weights to the links between their tensors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ...checkpoint.views import folding
from ...common.errors import MappingError, listed
from ...common.records import frozen
from ...common.remarks import Code, Remark
from ...frameworks.processes import Refused
from ...live_models.findings import Finding
from ...live_models.input_batches import Batch
from ...live_models.inputs import accepted_batches, example_advice, more_like
from ...live_models.live_model import build_both, source_alone, source_side, target_side
from ...live_models.output_pairs import OutputRule, choosing_advice
from ...live_models.request import ModelRequest
from ...planning.links.link import Link
from ...tensors import boxes
from ...tensors.tensor import Tensor
from ...tensors.values import Value, stored_values
from . import unreached
from .debugging import Debugger
from .early_reads import partners_by_effect
from .explaining import COMPARE_THEM, ModelsDiffer, other_epsilon
from .following import Follower
from .layer_pairs import comparable_layers
from .learnt import Learnt, in_stored_names
from .namesakes import StatedPair, require_followed
from .resizing import resized
from .search import Followers, differences, search, stopping_place
from .trail import Step, Trail
from .watched import ModelPair, Watched

_MOST_BATCHES = 64  # that are tried on experts which no input has reached
_PATIENCE = 12  # batches in a row that may reach nothing new


class RowIsZeroed(ModelsDiffer):
    """The models differ on one token, which random inputs may never hold."""


class Exempt(NamedTuple):
    """Tensors that the user has settled, by the names that their models' weights have."""

    dropped: Collection[str] = ()  # of the source
    reinit: Collection[str] = ()
    resize: Collection[str] = ()
    pairs: Mapping[str, StatedPair] = frozen({})  # by the target's tensors

    @property
    def skipped(self) -> set[str]:
        """The target's tensors that the search leaves alone."""
        return {*self.reinit, *self.resize}

    def with_plain_names(self, *weights: Mapping[str, Tensor]) -> "Exempt":
        """Return it with the names under which the search knows both models' normed weights."""
        source, target = (folding.norm_parts(stored_values(tensors)) for tensors in weights)
        dropped = [name for name, parts in source.items() if parts[0] in self.dropped]
        reinit = [name for name, parts in target.items() if parts[0] in self.reinit]
        return self._replace(dropped={*self.dropped, *dropped}, reinit={*self.reinit, *reinit})


class _Found(NamedTuple):
    """A trail that agrees to the end."""

    pair: ModelPair
    trail: Trail
    near_miss: ModelsDiffer | None
    resizing: dict[Link, str]  # of resized embeddings, without which no later layer could agree


class Lesson(NamedTuple):
    """What was learnt, and the place at which the models were near but not the same, if any."""

    learnt: Learnt
    near_miss: ModelsDiffer | None
    new_outputs: Collection[str]  # the source's, whose partners a new or resized layer feeds


class SearchSession:
    """Both models, built and given inputs that suit them. `close` frees them."""

    def __init__(
        self,
        weights: Mapping[str, Value],
        between: tuple[str, str],
        request: ModelRequest,
        folder: str,
    ) -> None:
        """Set up both models. `between` are their conventions, and files go through `folder`."""
        self._request, self._folder = request, folder
        self._allowed = max(request.rtol or 0.0, request.atol or 0.0)
        self._plan = source_alone(weights, between[0])
        self._source = source_side(self._plan, request)
        self._target = target_side(self._plan, request, between[1], {})

    def start(self) -> None:
        """Build the models, load the source's, and find inputs."""
        build_both(self._source, self._target)
        self._batches, findings = accepted_batches(
            self._plan, self._source, self._request, self._folder, self._target
        )
        remedy = "--source-model must build the model that SRC is a save of."
        classes = self._request.arguments.config.get("architectures")
        if isinstance(classes, list) and classes:
            remedy += f" Its config names {classes[0]}."
        _require_loaded(findings, remedy)
        try:
            self._target.try_inputs(self._folder, self._batches[0])
        except Refused as refusal:
            shapes = ", ".join(boxes.show(values.shape) for values in self._batches[0].values())
            advice = example_advice(self._target)
            refusal.remedy = f"It was fed {shapes}; --input-shape changes that. {advice}".strip()
            raise

    def close(self) -> None:
        """Let both models go."""
        self._source.close()
        self._target.close()

    def fresh_save(self) -> str:
        """Have the target's framework save the model as it was built. Gives the file's path."""
        request = {"path": f"{self._folder}/fresh", "format": self._target.convention.name}
        return str(self._target.ask("save", **request)["path"])

    def learn(self, template: Mapping[str, Tensor], exempt: Exempt) -> Lesson:
        """Find the links to the target's fresh weights, `template`. Raises if the models differ."""
        self._target.weights, batch = template, self._batches[0]
        findings = self._target.load(self._folder, batch)
        _require_loaded(findings, "--target-model must build the model that the template is of.")
        exempt = exempt.with_plain_names(self._source.weights, template)
        skipped = exempt.skipped
        pair, trail, near_miss, resizing = self._search(exempt)
        steps = self._reach_the_rest(pair, trail.steps, skipped)
        remarks = list(self._about_zeroed_rows(pair, steps))
        steps = self._reach_by_training(pair, steps, skipped, remarks)
        links = [*resizing, *(link for step in steps for link in step.way)]
        waiting = set(exempt.resize) - {link.to for link in links}
        heads = {unit.name: unit for unit in pair.target.traced.units if unit.name in waiting}
        used = {name for link in links for name in link.sources}
        resizing |= resized(pair.traced, heads.values(), used, exempt.pairs)
        links = list(dict.fromkeys([*links, *resizing]))
        rest = unreached.Unreached(pair, links, exempt.pairs)
        reasons = rest.links(skipped)
        links += reasons
        require_followed(exempt.pairs, links)
        reasons |= {link: reason for link, reason in resizing.items() if reason}
        unproved = {link.to: reason for link, reason in reasons.items()}
        remarks += rest.remarks(reasons)
        links += list(unreached.second_names(pair.target.traced, links))
        source, ending = pair.source.traced, trail.ending
        assert ending is not None
        unused, copies = unreached.unused(source, pair.source.weights, links, exempt.dropped)
        learnt = Learnt(
            self._source.convention.name,
            tuple(links),
            frozen({**unproved, **unreached.partly_reached(steps)}),
            frozen(unused),
            frozen(copies),
            comparable_layers(pair, steps, batch, self._folder),
            ending.by_value,
            tuple(remarks),
        )
        learnt = in_stored_names(learnt, pair.source.normed, pair.target.normed)
        return Lesson(learnt, near_miss or other_epsilon(steps), ending.new)

    def _search(self, exempt: Exempt) -> _Found:
        """Search with noise in the source's constant parameters, and if that fails, without.

        Last, a norm's parts count as they are stored, since one model may compute it by hand.
        """
        batch, failure, hopeless = self._batches[0], None, ""
        attempts = [(True, True)]
        for adds_noise, folds in attempts:
            pair = ModelPair(
                Watched(self._source, self._target, self._folder, folds, exempt.dropped),
                Watched(self._target, self._source, self._folder, folds),
                self._request.keeps_tensors,
            )
            has_changed = adds_noise and pair.add_noise(self._request.seed)
            pair.source.record(batch)
            pair.target.record(batch)
            self._require_partners(pair)
            tables = [u for u in pair.target.traced.units if u.is_table and u.name in exempt.resize]
            links = resized(
                pair.traced, [table for table in tables if table.time], (), exempt.pairs
            )
            pair.put_first_rows(links)
            pair.wishes = partners_by_effect(pair)
            followers = _followers(pair, exempt.skipped, self._rule)
            trail, first_miss = search(followers, self._allowed, hopeless=hopeless)
            if trail.is_complete:
                near_miss = differences(followers, first_miss, 0, True) if first_miss else None
                pair.target.put(pair.tensors_for(link for step in trail.steps for link in step.way))
                return _Found(pair, trail, near_miss, links)
            failure = failure or differences(followers, first_miss or trail, 0, is_brief=False)
            if len(attempts) == 1:
                norms = {len(side.normed.parts) for side in (pair.source, pair.target)}
                attempts += [(False, True)] * has_changed + [(True, False)] * (len(norms) > 1)
            hopeless = stopping_place(trail)
            self._source.load(self._folder, batch)
        assert failure is not None
        raise failure

    @property
    def _rule(self) -> OutputRule:
        of_libraries = self._source.is_a_librarys, self._target.is_a_librarys
        return OutputRule(self._request.outputs, of_libraries=of_libraries)

    def _require_partners(self, pair: ModelPair) -> None:
        """Raise if one model returns what the other does not. No weights would change that."""
        found = self._rule.pair(pair.source.paths, pair.target.paths)
        if self._rule.forbids(found):
            advice = choosing_advice(found, pair.source.paths)
            raise ModelsDiffer(f"The two models' outputs differ: {found.lack}.", advice)

    def _reach_by_training(
        self, pair: ModelPair, steps: list[Step], skipped: Collection[str], remarks: list[Remark]
    ) -> list[Step]:
        """Add the steps that only a run in training mode reaches, as for an auxiliary head."""
        done = {link.to for step in steps for link in step.way}.union(skipped)
        waiting = [unit for unit in pair.source.traced.units if unit.time is None]
        unpaired = [unit for unit in pair.target.traced.units if unit.name not in done]
        if not waiting or all(unit.time for unit in unpaired):
            return steps
        pair.source.train(waiting)
        pair.target.train(unpaired)
        try:
            pair.source.record(self._batches[0])
            if not any(unit.time for unit in waiting):
                return steps
            pair.target.record(self._batches[0])
            followers = _followers(pair, skipped, self._rule._replace(chosen=()))
            trail = search(followers, self._allowed, steps).trail
            if trail.is_complete:
                return trail.steps
            place = differences(followers, trail, len(steps), is_brief=True).problem.splitlines()[0]
        except Refused:  # it may need labels
            return steps
        finally:
            pair.source.train(())
            pair.target.train(())
        text = f"A run in training mode pairs nothing. {place}"
        remarks.append(Remark(Code.TARGET_MODEL, text))
        return steps

    def _reach_the_rest(
        self, pair: ModelPair, steps: list[Step], skipped: Collection[str]
    ) -> list[Step]:
        """Feed further inputs for as long as they reach more of the source, as experts need."""
        idle = 0
        for batch in islice(self._more_batches(), _MOST_BATCHES):
            done = {link.to for step in steps for link in step.way}.union(skipped)
            waiting = [unit for unit in pair.source.traced.units if unit.time is None]
            is_open = any(unit.name not in done for unit in pair.target.traced.units)
            # A run does not show which slices of a stack it used.
            has_slices = is_open and bool(pair.source.traced.stack_sizes)
            is_worth_it = (waiting and is_open) or has_slices or unreached.partly_reached(steps)
            if not is_worth_it or idle == _PATIENCE:
                break
            pair.source.record(batch)
            before, has_reached_more = len(steps), any(unit.time for unit in waiting)
            if has_reached_more or has_slices:
                steps = self._further_on(batch, pair, steps, skipped)
            idle = 0 if has_reached_more or len(steps) > before else idle + 1
        return steps

    def _further_on(
        self, batch: Batch, pair: ModelPair, steps: list[Step], skipped: Collection[str]
    ) -> list[Step]:
        """Add the steps that a new batch reaches. The source has already run on it."""
        pair.target.record(batch)
        followers = _followers(pair, skipped, self._rule)
        found = search(followers, self._allowed, steps)
        if not found.trail.is_complete:
            raise differences(followers, found.trail, len(steps), is_brief=True)
        return found.trail.steps

    def _more_batches(self) -> Iterator[Batch]:
        yield from self._batches[1:]
        yield from more_like(self._batches[0], (self._source, self._target), self._request)

    def _about_zeroed_rows(self, pair: ModelPair, steps: Sequence[Step]) -> Iterator[Remark]:
        """Yield a remark, or raise, where only one embedding zeroes the padding token's row."""
        for step in steps:
            for source in step.option.sources[:1] if step.option else ():
                rows = {source.owner.zeroed_row, step.choice.unit.owner.zeroed_row}
                row = max(row or 0 for row in rows)
                if len(rows) == 1 or not pair.source.weights[source.name].numpy()[row].any():
                    continue
                problem = (
                    f"The two models differ at {source} for the token {row}: `padding_idx` makes "
                    f"only one of them give zeros there, and the trained row is not zero."
                )
                if self._request.inputs or "attention_mask" in self._batches[0]:
                    text = f"{problem} They agree only where that token is masked or absent."
                    yield Remark(Code.TARGET_MODEL, text, [source.name])
                else:
                    raise RowIsZeroed(
                        problem, f"{COMPARE_THEM} Leave `padding_idx` out of the port."
                    )


def _followers(pair: ModelPair, skipped: Collection[str], rule: OutputRule) -> Followers:
    return Followers(Follower(pair, skipped, rule), Debugger(pair, skipped, rule))


def _require_loaded(findings: list[Finding], remedy: str) -> None:
    if findings:
        raise MappingError(f"A model does not fit its file:\n{listed(map(str, findings))}", remedy)
