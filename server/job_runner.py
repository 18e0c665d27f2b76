"""Does one job on a worker, and leaves its result ready to send."""

from __future__ import annotations

import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from converter import ConverterError, Worker

from .job_orders import SAVED_PLAN
from .problems import Problem
from .store import DONE, FAILED, Job
from .uploads import FILE_PARTS


def perform(
    job: Job, folder: Path, worker: Worker, seconds: float, progress: Callable[[int, int], None]
) -> None:
    """Fills in the job's state, report, result and error."""
    order = job.order
    own_paths = re.compile(re.escape(str(folder)) + rf"(/(out|{'|'.join(FILE_PARTS)})\b/?)?")
    shutil.rmtree(folder / "out", ignore_errors=True)  # of an attempt that was cut short
    try:
        report = worker.run(
            order["action"],
            *(f"{folder}/{path}" for path in order["arguments"]),
            progress=progress,
            seconds=seconds,
            **order["options"],
            **{name: str(folder / path) for name, path in order["uploads"].items()},
        )
        job.report = own_paths.sub("", report.to_json())
        if order["action"] == "convert" and not report:
            raise Problem(422, str(report))
        if "save_plan" in order["uploads"]:
            plan = folder / SAVED_PLAN
            plan.write_text(own_paths.sub("", plan.read_text()))
            job.result = SAVED_PLAN
        if order["action"] == "convert" and not report["dry_run"]:
            packed = _packed(folder, order["arguments"][-1], order["archive"])
            job.result = str(packed.relative_to(folder))
        job.state = DONE
    except (ConverterError, Problem, OSError) as error:
        problem = _as_problem(error)
        problem.detail = own_paths.sub("", problem.detail)
        job.state, job.error = FAILED, problem.document


def _as_problem(error: ConverterError | Problem | OSError) -> Problem:
    if isinstance(error, ConverterError):
        return Problem.of(error)
    if isinstance(error, OSError):
        return Problem(507, f"The service cannot store the result: {error.strerror}.")
    return error


def _packed(folder: Path, output: str, kind: str) -> Path:
    """The output itself if it is one file, or else an archive of all that was written."""
    out = folder / "out"
    paths = sorted(out.rglob("*"))
    if paths == [folder / output] and paths[0].is_file():
        return paths[0]
    stem = Path(output).name if output.endswith("/") else Path(output).stem
    archive = out / f"{stem}.{kind}"
    files = {str(path.relative_to(out)): path for path in paths if path.is_file()}
    pack = _zip if kind == "zip" else _tar
    pack(files, archive)
    return archive


def _zip(files: dict[str, Path], archive: Path) -> None:
    with zipfile.ZipFile(archive, "w") as packed:
        for name, path in files.items():
            with (
                path.open("rb") as file,
                packed.open(zipfile.ZipInfo.from_file(path, name), "w") as member,
            ):
                shutil.copyfileobj(file, member, 1 << 20)
            path.unlink()


def _tar(files: dict[str, Path], archive: Path) -> None:
    with tarfile.TarFile(archive, "w", copybufsize=1 << 20) as packed:
        for name, path in files.items():
            packed.add(path, name, filter=_anonymous)
            path.unlink()


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
