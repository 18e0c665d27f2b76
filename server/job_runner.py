"""Does one job on a worker, and leaves its result ready to send."""

import json
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import converter
from converter import ConverterError, Report, Worker

from .job_orders import SAVED_PLAN, UPLOAD, shown, with_format
from .problems import Problem
from .store import DONE, FAILED, Job
from .uploads import FILE_PARTS


def perform(
    job: Job, folder: Path, worker: Worker, seconds: float, progress: Callable[[int, int], None]
) -> None:
    """Fills in the job's state, report, result and error."""
    own_paths = re.compile(re.escape(str(folder)) + rf"(/(out|{'|'.join(FILE_PARTS)})\b/?)?")
    shutil.rmtree(folder / "out", ignore_errors=True)  # of an attempt that was cut short
    try:
        report = _report(job, folder, partial(worker.run, progress=progress, seconds=seconds))
        order = job.order
        if report is not None:
            job.report = own_paths.sub("", report.to_json())
        if order["action"] == "convert" and not report:
            raise Problem(422, str(report))
        result = None
        if "save_plan" in order["uploads"]:
            result = folder / SAVED_PLAN
            result.write_text(own_paths.sub("", result.read_text()))
        if order["action"] == "convert" and not order["options"].get("dry_run"):
            result = _packed(folder, order["arguments"][-1], order["archive"])
        if result and job.is_kept:
            converter.sync(folder / "out")
        job.state = DONE
        job.result = result.relative_to(folder).as_posix() if result else None
    except (ConverterError, Problem, OSError) as error:
        document = json.dumps(_as_problem(error).document, ensure_ascii=False)
        job.state, job.error = FAILED, json.loads(own_paths.sub("", document))


def _report(job: Job, folder: Path, run: Callable[..., Report]) -> Report | None:
    """An upload has none, except that a template's says what it holds."""
    order = job.order
    files = {name: str(folder / path) for name, path in order["uploads"].items()}
    if order["action"] == UPLOAD:
        return run("inspect", files["like"]) if "like" in files else None
    if order["action"] == "convert" and "to" not in order["options"]:
        order = job.order = with_format(order, run("inspect", files["like"])["format"])
    arguments = [f"{folder}/{path}" for path in order["arguments"]]
    report = run(order["action"], *arguments, **order["options"], **files)
    if order["action"] == "convert":  # a note may hold a command that reads the output
        output = shown(order, order["arguments"][-1])
        report["notes"] = [note.replace(arguments[-1], output) for note in report["notes"]]
        for remark in report["remarks"]:
            remark["text"] = remark["text"].replace(arguments[-1], output)
    return report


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
