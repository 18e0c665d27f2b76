"""With --verify, models that differ are a failed check: callers get exit code 1 and its report."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress

from ..common.errors import MappingError, ParityError
from ..common.remarks import Code, Remark
from ..options import Options
from ..planning.request import Inputs
from ..reports.conversion import summarise
from ..writing.destination import Destination
from ..writing.jobs import WeightsJob
from .prepare import Settled, plan_for
from .requests import optimizer_request, output_request
from .verify import verify_conversion


def raise_as_failed_check(
    difference: MappingError, src: str, inputs: Inputs, destination: Destination, options: Options
) -> None:
    """Checks what the files alone suggest, in a scratch folder. Returns if no check fails."""
    with suppress(MappingError), tempfile.TemporaryDirectory(prefix="weightferry-") as folder:
        plan = plan_for(inputs, destination.target, Settled(options))
        path = os.path.join(folder, destination.entry + "/" * destination.is_folder)
        scratch = Destination(path, output_request(options))
        trial = WeightsJob(plan, inputs, scratch, optimizer_request(options))
        trial.lay_out()
        trial.write(None)
        verification = verify_conversion(plan, src, inputs.source, path, options)
        if verification:
            return
        unwritten = WeightsJob(plan, inputs, destination, optimizer_request(options))
        unwritten.lay_out()
        remarks = [*unwritten.remarks(options.expect_commit), Remark(Code.PROOF, str(difference))]
        report = summarise(unwritten, inputs.source, remarks, True, 0.0)
        report["verification"], report["ok"] = verification, False
        raise ParityError(str(report), report=report)
