"""Where a model runs: on a GPU if its framework can really use one, and otherwise on the CPU."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Generic, NamedTuple, TypeVar

from ..common.errors import NotInstalledError, RunnerError
from ..common.text import byte_size, plural
from ..frameworks import gpus, processes
from ..frameworks.environments import FRAMEWORKS
from ..frameworks.gpus import Gpu
from ..frameworks.own_process import RunnerHere
from ..frameworks.processes import Refused, Runner
from . import memory
from .findings import CannotRun, NotEnoughMemory
from .live_model import Place, Side
from .memory import Need
from .request import ModelRequest

Result = TypeVar("Result")
_LESS_MEMORY = "--compute-dtype bfloat16 halves the memory, and --sequence-length 0 may lower it."
_NO_CUDA = "its build has no CUDA"


class FreeMemory(NamedTuple):
    """The memory that a model has where it runs."""

    need: Need
    dtype: str
    free: int | None  # before the model was built

    def lack_for(self, length: int) -> str:
        """Why a sequence of so many tokens does not fit; "" if it does."""
        needed = self.need.in_all(self.dtype, length)
        if self.free is None or needed <= self.free:
            return ""
        return f"that needs about {byte_size(needed)}, and {byte_size(self.free)} are free"


class Placer(Generic[Result]):
    """Builds one model, has it do its work, and frees it, so that the other has the whole GPU."""

    def __init__(
        self, side: Side, request: ModelRequest, work: Callable[[FreeMemory], Result]
    ) -> None:
        self._side, self._request, self._work = side, request, work
        self._need = Need.of(side.plan)
        self.described: dict[str, str] = {}  # the report's fields for the model
        self.remarks: list[str] = []

    def run(self) -> Result:
        """With --device auto, whatever goes wrong on a GPU is tried again on the CPU."""
        usual = self._side.usual_runner()
        problem = "" if self._request.device == "cpu" else usual.cuda_problem or _NO_CUDA
        if problem and usual.has_cuda:
            try:
                return self._on_a_gpu()
            except (RunnerError, CannotRun) as error:
                problem = error.problem
        if isinstance(usual, RunnerHere) and not self._request.needs_gpu:
            problem = ""
        if self._request.needs_gpu and problem != _NO_CUDA:
            raise NotEnoughMemory(
                f"--device {self._request.device}: {usual} cannot run the {self._side.name}'s "
                f"model on the GPU. {_sentence(problem)}",
                _LESS_MEMORY if "memory" in problem else "--device auto would use the CPU instead.",
            )
        result = self._on_the_cpu(usual)
        if problem:
            self.described["why_cpu"] = problem
            if usual.has_cuda or self._request.needs_gpu or "too old" in problem or _has_a_gpu():
                self.remarks.append(
                    f"{usual} ran on the CPU, and not on the GPU. {_sentence(problem)}"
                )
        return result

    def _on_a_gpu(self) -> Result:
        with gpus.one_of(_candidates(self._request.device)) as gpu:
            free_memory = FreeMemory(self._need, self._request.dtype or "float32", gpu.free)
            if lack := free_memory.lack_for(0):
                raise CannotRun(f"The GPU has too little memory for the model: {lack}.")
            result = self._at(lambda: processes.runner_on(self._side.framework, gpu), gpu.free)
        number = [candidate.id for candidate in _candidates("cuda")].index(gpu.id)
        if self.described["device"] != "cpu":  # its runner sees one GPU, and calls it the first
            self.described.update(device=f"cuda:{number}", card=gpu.name)
        return result

    def _on_the_cpu(self, usual: Runner) -> Result:
        try:
            return self._at(self._side.usual_runner, memory.available())
        except Refused as refusal:
            if not refusal.lacks_memory:
                raise
            problem = f"{usual} ran out of memory with the {self._side.name}'s model"
            raise NotEnoughMemory(f"{problem} ({refusal.cause:.300}).", _LESS_MEMORY) from None

    def _at(self, started: Callable[[], Runner], free: int | None) -> Result:
        """`started` gives the runner, and starts it again if a probe has ended it."""
        side, dtype, self.remarks = self._side, self._request.dtype or "float32", []
        if dtype != "float32":
            place = Place(started(), dtype)
            try:
                place.runner.ask("probe", device=place.device, dtype=dtype)
            except RunnerError:
                self.remarks.append(
                    f"{place.runner} cannot compute in {dtype} on the device {place.device}, so "
                    f"the {side.name}'s model computed in float32."
                )
                dtype = "float32"
        with closing(side):
            side.build(Place(started(), dtype))
            result = self._work(FreeMemory(self._need, dtype, free))
        if side.stand_ins:
            self.remarks.append(
                f"The {side.name}'s model uses operators that {side.runner} may lack on a CPU: "
                f"{', '.join(side.stand_ins)}. The check put equal ones in their place, so it does "
                "not show that the model runs there as it stands."
            )
        self.described = {"model": side.model, "library": side.library}
        self.described.update(framework=str(side.runner), device=side.last_device, dtype=dtype)
        return result


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('. ')}."


def _has_a_gpu() -> bool:
    return any(gpu.name for gpu in gpus.visible_gpus())


def _candidates(device: str) -> list[Gpu]:
    """A framework may see a GPU where there is no nvidia-smi to list it."""
    found = gpus.visible_gpus() or [Gpu("0")]
    if not (number := device.partition(":")[2]):
        return found
    if int(number) >= len(found):
        raise NotEnoughMemory(
            f"--device {device}: there is no such GPU, among {plural(len(found), 'visible GPU')}.",
            "They count from cuda:0, in the order of nvidia-smi or of CUDA_VISIBLE_DEVICES.",
        )
    return [found[int(number)]]


def require_a_gpu(device: str, frameworks: Sequence[str] = ()) -> None:
    """--device cuda must not pass unless one of these frameworks, or of any, sees a GPU."""
    causes = []
    for framework in dict.fromkeys(frameworks or FRAMEWORKS):
        with suppress(*(() if frameworks else (NotInstalledError,))):
            if (runner := processes.runner(framework)).has_cuda:
                _candidates(device)
                return
            causes.append(f"\n  {runner}: {runner.cuda_problem or _NO_CUDA}")
    raise NotEnoughMemory(
        f"--device {device}: no CUDA GPU is available to any framework that is needed."
        + "".join(causes),
        "Use --device auto; or, beside a GPU, run `weightferry envs install FRAMEWORK --gpu`.",
    )
