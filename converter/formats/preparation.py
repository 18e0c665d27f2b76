"""What a folder's files say to do with a picture before its model, and with the outputs after."""

import json
from contextlib import suppress
from typing import NamedTuple

from ..common.records import Config
from .folder_settings import Files, image_size_of, json_in, preprocessing_in

_FILTERS = {0: "nearest", 1: "lanczos3", 2: "bilinear", 3: "bicubic"}  # by Pillow's numbers
_UNCROPPED_FROM = 384  # ConvNeXt's processor, which ResNet shares, then ignores its crop_pct
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}
_PLAIN_STAGES = ("Transformer", "Pooling", "Normalize")


class ImageSteps(NamedTuple):
    """Resize a picture, cut out its middle, and give each channel `value * scale + offset`."""

    resized: list[int]
    keeps_shape: bool  # the shorter side gets that size, and the longer is cut to it
    cropped: list[int]
    interpolation: str
    scale: list[float]
    offset: list[float]


def image_steps(files: Files, config: Config) -> ImageSteps | None:
    """Return the steps of an image processor or of timm's config, if they are of this form."""
    stated = preprocessing_in(files)
    if not (size := image_size_of(stated, config)):
        return None
    with suppress(TypeError, ValueError, LookupError, ZeroDivisionError):
        return _of_a_processor(stated, list(size)) if stated else _of_timm(config, list(size))
    return None


def _of_timm(config: Config, size: list[int]) -> ImageSteps:
    stated = config["pretrained_cfg"]
    resized = [int(side / stated.get("crop_pct", 0.875)) for side in size]
    keeps_shape, kind = stated.get("crop_mode") != "squash", stated.get("interpolation", "bicubic")
    return ImageSteps(
        resized, keeps_shape, size, kind, *_affine(1 / 255, stated["mean"], stated["std"])
    )


def _of_a_processor(stated: Config, size: list[int]) -> ImageSteps:
    resized, keeps_shape = size, False
    if "crop_pct" in stated:
        if size[0] < _UNCROPPED_FROM:
            resized, keeps_shape = (
                [int(side / (stated["crop_pct"] or 0.875)) for side in size],
                True,
            )
    elif stated.get("crop_size") and stated.get("do_center_crop", True):
        resized = list(image_size_of({**stated, "do_center_crop": False}, {}) or size)
        keeps_shape = not (isinstance(stated.get("size"), dict) and "height" in stated["size"])
    factor = stated.get("rescale_factor", 1 / 255) if stated.get("do_rescale", True) else 1.0
    mean, deviation = [0.0] * 3, [1.0] * 3
    if stated.get("do_normalize", True):
        mean, deviation = stated["image_mean"], stated["image_std"]
    kind = _FILTERS[stated.get("resample", 3 if keeps_shape else 2)]
    return ImageSteps(resized, keeps_shape, size, kind, *_affine(factor, mean, deviation))


def _affine(factor: float, mean: list[float], deviation: list[float]) -> tuple[list[float], ...]:
    return [factor / one for one in deviation], [-a / b for a, b in zip(mean, deviation)]


class Pooling(NamedTuple):
    """How sentence-transformers makes one vector of a text."""

    mode: str  # cls, mean, max or last; "" for any other way
    normalises: bool
    most_tokens: int | None


def pooling_in(files: Files) -> Pooling | None:
    """Return the pooling of a sentence-transformers model, or None for any other."""
    try:
        blob = files("modules.json")
        stages = json.loads(blob.read_all()) if blob else []
        paths = {stage["type"].rpartition(".")[2]: stage["path"] for stage in stages}
        stated = json_in(files, f"{paths['Pooling']}/config.json")
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
    chosen = [key for key, value in stated.items() if key.startswith("pooling_mode_") and value]
    modes = [_POOLINGS.get(key.removeprefix("pooling_mode_"), "") for key in chosen]
    if isinstance(named := stated.get("pooling_mode"), str):  # as newer releases save it
        modes = [_POOLINGS.get(named, named if named in _POOLINGS.values() else "")]
    is_plain = len(modes) == 1 and paths.keys() <= set(_PLAIN_STAGES)
    most = json_in(files, "sentence_bert_config.json").get("max_seq_length")
    return Pooling(
        modes[0] if is_plain else "", "Normalize" in paths, most if type(most) is int else None
    )
