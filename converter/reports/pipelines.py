"""The reports of a pipeline's models, joined into one of the usual form."""

from collections import Counter
from collections.abc import Mapping

from ..common.records import Json
from ..common.remarks import Remark, report_fields
from ..common.report import Report
from ..verification.results import FAILED, NOT_RUN
from ..writing.pipeline_job import PipelineJob
from .conversion import Conversion
from .verdicts import verdict_of
from .verification import Verification


def joined_conversions(
    parts: Mapping[str, Report], job: PipelineJob, dst: str, remarks: list[Remark], seconds: float
) -> Conversion:
    """Each tensor's name starts with its component's, as in `unet/conv_in.weight`."""

    def by_component(field: str) -> Json:
        return {
            f"{name}/{key}": entry
            for name, part in parts.items()
            for key, entry in part[field].items()
        }

    first, counts = next(iter(parts.values())), Counter[str]()
    for part in parts.values():
        counts.update(part["counts"])
    report = Conversion(
        first,
        source=job.pipeline.path,
        destination=dst,
        components={name: part["mapping"] for name, part in parts.items()},
        mapping={
            **first["mapping"],
            "description": _described({n: p["mapping"]["description"] for n, p in parts.items()}),
        },
        counts=dict(counts),
        tensors=by_component("tensors"),
        dropped=by_component("dropped"),
        discarded=[f"{name}/{key}" for name, part in parts.items() for key in part["discarded"]],
        companions=job.side_files,
        loader=job.loader,
        verdict=verdict_of(job.loader, None, dst),
        files=job.destination.written,
        bytes=sum(part["bytes"] for part in parts.values()),
        seconds=seconds,
        **report_fields(remarks),
    )
    report.reads, report.writes = job.reads, job.destination.writes
    return report


def joined_verifications(parts: Mapping[str, Verification], src: str, dst: str) -> Verification:
    """A level fails if it does for any model, and passes only if it does for all."""
    levels = {}
    for level in next(iter(parts.values()))["levels"]:
        results = {name: part["levels"][level] for name, part in parts.items()}
        statuses = [result["status"] for result in results.values()]
        status = next((worse for worse in (FAILED, NOT_RUN) if worse in statuses), statuses[0])
        telling = {name: result for name, result in results.items() if result["status"] == status}
        levels[level] = {
            "status": status,
            "summary": _described({name: result["summary"] for name, result in telling.items()}),
            "findings": [
                {**found, "tensor": f"{name}/{found['tensor']}"}
                for name, result in telling.items()
                for found in result["findings"]
            ],
        }
    reached = [level for level in levels if levels[level]["status"] != NOT_RUN]
    report = Verification(
        ok=all(parts.values()),
        source=src,
        destination=dst,
        mapping=_described({name: part["mapping"] for name, part in parts.items()}),
        level=reached[-1],
        levels=levels,
        **{
            field: [e for part in parts.values() for e in part[field]]
            for field in report_fields([])
        },
    )
    report.reads = {path: stamp for part in parts.values() for path, stamp in part.reads.items()}
    return report


def _described(texts: Mapping[str, str]) -> str:
    """Return each text once, after the components that it is true of."""
    components: dict[str, list[str]] = {}
    for name, text in texts.items():
        components.setdefault(text, []).append(name)
    return "; ".join(f"{', '.join(names)}: {text}" for text, names in components.items())
