"""Writes the weights of `--mapping kinds`, with a `model.py` that is proved."""

import os
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from ..codegen.input_checks import described
from ..codegen.model_file import Subject, WrittenModel, written_model
from ..codegen.table import table_for
from ..common.errors import MappingError, listed
from ..common.remarks import Code, Remark
from ..common.text import first_few
from ..formats.file_names import WRITTEN_CONSTANTS, WRITTEN_MODEL
from ..frameworks.processes import Refused, Runner
from ..live_models.written import WrittenSide, clean_runner
from ..options import Options
from ..planning.request import Inputs
from ..registry import conventions, loaders
from ..storage.streaming import Progress
from ..verification.results import Outcome
from ..verification.written_model import check_written
from ..writing.destination import Destination
from ..writing.jobs import WeightsJob
from ..writing.staging import staged
from .check_requests import model_request
from .layer_kinds import plan_by_kinds
from .source_model import source_model_of
from .traced_source import Traced, TracedSource

_FOR_A_PORT = (Code.MAPPING, Code.TARGET_MODEL)
_IMAGE = ("height", "width")


class ModelJob(WeightsJob):
    """Traces the source's model as it is made. Nothing is put in place before the proof passes."""

    _traced: Traced  # these two are of the latest way that was tried
    _written: WrittenModel

    def __init__(
        self,
        label: str,
        inputs: Inputs,
        destination: Destination,
        options: Options,
        stack: ExitStack,
    ) -> None:
        """`label` names the source, which `inputs` may hold in another layout."""
        self._stack, self._convention = stack, destination.target.convention or ""
        self._label = label
        self._table = table_for(conventions.convention(self._convention).table_of_operators)
        self._folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="weightferry-"))
        self._starting = self._clean_runner()
        as_stored, model = source_model_of(inputs, options)
        request = model_request(options, inputs.source.checkpoint)._replace(source_model=model)
        self._source = TracedSource(as_stored, request, self._folder)
        stack.enter_context(closing(self._source.side))
        self._example = self._source.example()
        self._ways = self._source.ways(self._example)  # those that are left to try
        self._trace()
        by_kinds, loaded = replace(options, mapping="kinds"), self._source.loaded
        plan, self.options = plan_by_kinds(
            self._traced.trace, loaded, inputs, destination.target, by_kinds, self._table.keeps
        )
        # The plan's notes are advice for a port by hand.
        remarks = tuple(own for own in plan.remarks if own.code not in _FOR_A_PORT)
        super().__init__(plan._replace(remarks=remarks), inputs, destination, None)

    def _clean_runner(self) -> Future[Runner]:
        """Start the target's framework anew, while the source's does its work."""
        pool = self._stack.enter_context(ThreadPoolExecutor(1))
        starting = pool.submit(clean_runner, conventions.convention(self._convention).framework)

        def close() -> None:
            if not starting.exception():
                starting.result().close()

        self._stack.callback(close)
        return starting

    def _trace(self) -> None:
        """Take the next way that gives a whole trace, or else the first that gives any."""
        with_gaps, refusals = [], []
        while self._ways:
            try:
                self._traced = self._source.traced(self._example, self._table, self._ways.pop(0))
            except Refused as refusal:
                refusals.append(refusal)
                continue
            if not self._traced.trace.gaps:
                return
            with_gaps.append(self._traced)
        if not with_gaps:
            raise MappingError(
                f"{self._source.side.model} cannot be traced: {refusals[0].cause:.400}",
                "Pass --source-model FILE.py:FUNCTION with a model that can be traced, or "
                "--inputs FILE.npz with other inputs.",
            )
        self._traced = with_gaps[0]

    def lay_out(self) -> None:
        super().lay_out()
        self._write_code()
        first = self._traced, self._written
        while self._written.omissions:  # the table may have an operator only for fixed sizes
            if not self._has_written_again():
                self._traced, self._written = first
                break
        self.side_files += self._written.files
        self.loader = loaders.loader_of_a_written_model(self._table.title, WRITTEN_MODEL)
        self.account.remarks += self._stops()

    def _write_code(self) -> None:
        source, checkpoint = self._source, self._inputs.source.checkpoint
        label = _short(self._label)
        library = f" of {source.side.library}" if source.side.library else ""
        title = f"{source.side.model}{library}, as {label} holds it"
        spelled = self.destination.format.hook("attribute_for") or str
        subject = Subject(
            title,
            checkpoint.config,
            source.loaded,
            self.plan.outputs,
            self._file_in_folder,
            spelled,
        )
        self._written = written_model(self._traced.trace, subject, self._table)

    def _stops(self) -> list[Remark]:
        """Return the remarks on what the written model cannot do, and the source's can."""
        remarks = []
        if omissions := self._written.omissions:
            places = listed(f"{own.place}: {own.cause}" for own in omissions)
            text = f"Part of the model cannot be written, so it would be unproved:\n{places}"
            remedy = (
                "If you accept this, each such place becomes a gap that raises, for you to fill."
            )
            remarks.append(Remark(Code.UNWRITTEN_CODE, text, [o.place for o in omissions], remedy))
        if fixed := [word for word in self._traced.narrowed if word not in (*_IMAGE, "frames")]:
            text = (
                f"The model's code fixes its {' and '.join(fixed)} as it is traced, so the written "
                f"one would take only {described(self._traced.trace)}."
            )
            remedy = "If that will do, trace the sizes that you use, with --inputs FILE.npz."
            remarks.append(Remark(Code.FIXED_SIZE, text, fixed, remedy))
        return remarks

    def write(self, progress: Progress | None) -> None:
        self.check_equalities()
        with staged(self.destination, self._sources, self.plan.nbytes, progress) as output:
            self.fill(output)
            output.flush()
            folder = os.path.join(output.folder, self.destination.entry)
            outcome = self._put_and_prove(folder)
            while outcome and outcome.findings and self._has_written_again():
                self._starting = self._clean_runner()
                again = self._put_and_prove(folder)
                outcome = outcome if again is None or again.findings else again
            if outcome and outcome.findings:
                raise MappingError(
                    "Nothing was written, since the written model fails its proof: "
                    f"{outcome.summary}.\n{listed(map(str, outcome.findings))}",
                    "Without --write-model, the weights alone are converted.",
                )
        self.account.remarks += self._notes(outcome)

    def _has_written_again(self) -> bool:
        """Trace in the next way, and return whether that gives a model which nothing stops."""
        if not self._ways:
            return False
        stops = {remark.code for remark in self._stops()}
        try:
            self._trace()
        except MappingError:
            return False
        self._write_code()
        return {remark.code for remark in self._stops()} <= stops

    def _put_and_prove(self, folder: str) -> Outcome | None:
        """Write the code into the staged folder, and check it unless it has gaps."""
        with suppress(FileNotFoundError):
            os.remove(os.path.join(folder, WRITTEN_CONSTANTS))  # an earlier attempt's
        for name, text in self._written.files.items():
            with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
                file.write(text)
        if self._written.omissions:
            return None
        parity, source = self.plan.parity, self._source
        pairs = tuple(own for own in parity.layers if own.target.module in self._written.layers)
        plan = self.plan._replace(convention=self._convention, parity=parity._replace(layers=pairs))
        trials = source.trials(self._traced, [pair.source.module for pair in pairs])
        target = WrittenSide(plan, os.path.join(folder, WRITTEN_MODEL), self._starting.result())
        return check_written(source.side, trials, target, source.request, self._folder)

    def _notes(self, outcome: Outcome | None) -> list[Remark]:
        trace, texts = self._traced.trace, []
        texts.append(f"{WRITTEN_MODEL} takes {described(trace)}.")
        if self._source.side.generates:
            texts.append("It gives the logits of a whole sequence, and keeps no cache.")
        remarks = [Remark(Code.OUTPUT, " ".join(texts))]
        if trace.only_in_training:
            text = (
                "In training mode the source also draws random numbers, as for skipping layers or "
                f"masking, at {first_few(trace.only_in_training, 3)}. The written model does not."
            )
            remarks.append(Remark(Code.TARGET_MODEL, text, trace.only_in_training))
        if self._table.has_channels_last and (places := self._written.sized_by_values[:1]):
            text = (
                f"A shape depends on a tensor's values, first at {places[0]}. So the written model "
                "runs, but XLA cannot compile it."
            )
            remarks.append(Remark(Code.TARGET_MODEL, text, places))
        if outcome is None:
            text = f"{WRITTEN_MODEL} is unproved: it raises at each gap, until you fill that."
            remarks.append(Remark(Code.UNPROVED, text))
        else:
            text = f"{WRITTEN_MODEL} is proved: it and {self._source.side.model} {outcome.summary}."
            remarks.append(Remark(Code.PROOF, text))
        return remarks


def _short(path: str) -> str:
    """The header names the source, but no folder of the user's, and no token in a URL."""
    return (
        path if path.startswith("hf://") else os.path.basename(path.partition("?")[0].rstrip("/"))
    )
