"""A seeded sample of the survey of model types. `benchmarks/catalogue.py` runs all of it."""

import random

import numpy as np
import pytest
from support.catalogue_survey import model_types, survey, wrong_tensors

pytestmark = pytest.mark.integration

# Layers that compute x @ W, experts that are renamed on disk, attention, recurrence, weight norm.
CHOSEN = [
    "transformers/imagegpt",
    "transformers/olmoe",
    "transformers/siglip",
    "transformers/llava",
]
CHOSEN += ["transformers/encodec", "diffusers/UNet2DConditionModel", "torchvision/vit_b_32"]
CHOSEN += ["torchvision/maxvit_t"]  # a bare table beside a norm, in one numbered list


def test_model_types_convert_with_no_flag_and_none_wrongly(tmp_path):
    drawn = random.Random(16).sample(model_types(tmp_path), 20)
    outcomes = survey(tmp_path, list(dict.fromkeys(CHOSEN + drawn)))
    assert [own for own in outcomes if own.verdict == "wrong"] == []
    configured = [own for own in outcomes if not own.to.endswith("-bare")]
    assert {own.verdict for own in configured if own.label in CHOSEN} == {"right"}
    # KerasHub's ResNet, which is the layout for TensorFlow, has no grouped blocks.
    asked = [(own.label, own.to) for own in configured if own.verdict == "asked"]
    assert asked == [("timm/resnext101_64x4d", "tensorflow")]
    assert sum(own.verdict in ("right", "named") for own in configured) >= 0.8 * len(configured)


def test_the_judge_sees_a_square_matrix_that_was_not_turned():
    matrix = np.arange(4.0).reshape(2, 2)
    assert list(wrong_tensors({"paddle w w": matrix.T}, "paddle", {"w": matrix})) == ["w"]


def test_the_judge_sees_right_values_under_wrong_names():
    expected = {"paddle a a": np.zeros(2), "paddle b b": np.ones(2)}
    assert list(wrong_tensors(expected, "paddle", {"a": np.zeros(2), "b": np.ones(2)})) == []
    swapped = {"b": np.zeros(2), "a": np.ones(2)}
    assert list(wrong_tensors(expected, "paddle", swapped)) == ["a", "b"]
