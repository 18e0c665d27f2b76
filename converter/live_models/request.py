"""What the user says of the models that are to be run."""

from typing import NamedTuple

from ..common.records import Config, frozen
from ..formats.folder_settings import Files, image_size_of, no_files, preprocessing_in


class ModelArguments(NamedTuple):
    """What the models that the user names are built with."""

    config: Config = frozen({})  # the source's, for a library's class
    shared: Config = frozen({})  # for each model that takes them
    source: Config = frozen({})
    target: Config = frozen({})


class Trainer(NamedTuple):
    """The user's functions for training one model, each as FILE.py:FUNCTION or ""."""

    loss: str = ""
    optimizer: str = ""


class TrainingRequest(NamedTuple):
    """What the backward level is to do."""

    steps: int = 0
    source: Trainer = Trainer()
    target: Trainer = Trainer()


class ModelRequest(NamedTuple):
    """With no models named, the registry's are used."""

    device: str = "auto"  # or cpu, cuda or cuda:N
    source_model: str | None = None  # FILE.py:FUNCTION, or LIBRARY:NAME
    target_model: str | None = None
    inputs: str | None = None  # a file of arrays
    input_shape: tuple[int, ...] | None = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None
    arguments: ModelArguments = ModelArguments()
    dtype: str | None = None  # what to compute in, if the user says
    sequence_length: int | None = None  # of the long batch; 0 for none
    outputs: tuple[str, ...] = ()  # the only ones to compare
    texts: tuple[str, ...] = ()  # the user's own samples
    images: tuple[str, ...] = ()
    sounds: tuple[str, ...] = ()
    files: Files = no_files  # those of the source's folder
    stated_conventions: tuple[str | None, str | None] = (None, None)  # by a file's tag, or --to
    keeps_tensors: bool = False  # of the places where the models differ
    training: TrainingRequest = TrainingRequest()

    @property
    def image_size(self) -> tuple[int, int] | None:
        """The height and width that the source's preprocessor gives."""
        return image_size_of(preprocessing_in(self.files), self.arguments.config)

    @property
    def needs_gpu(self) -> bool:
        """Whether the CPU is no way out."""
        return self.device.startswith("cuda")
