import numpy as np
import pytest

from converter.frameworks.child.fingerprints import fingerprint
from converter.live_models.fingerprints import Fingerprint, Index, joined

IMAGE = np.random.default_rng(0).standard_normal((2, 3, 5, 5), "f4")


def of(values):
    return Fingerprint.of(fingerprint(values))


@pytest.mark.parametrize(
    "same", [np.moveaxis(IMAGE, 1, -1), np.pad(IMAGE, 1), np.stack([IMAGE] * 3)], ids=np.shape
)
def test_order_padding_and_repetition_change_nothing(same):
    assert of(IMAGE).gap(of(same)) < 1e-12


@pytest.mark.parametrize("other", [-IMAGE, IMAGE * 1.01, IMAGE + 0.01, IMAGE[:1], IMAGE * np.nan])
def test_other_values_show(other):
    assert of(IMAGE).gap(of(other)) > 1e-3


def test_parts_need_no_values():
    assert joined([of(IMAGE[0]), of(IMAGE[1])]).gap(of(IMAGE)) < 1e-12


def test_the_index_finds_what_a_look_at_each_would():
    prints = [of(IMAGE * (1 + at / 1000)) for at in range(-50, 50)] + [of(IMAGE * np.nan)]
    wanted = [at for at, own in enumerate(prints) if own.gap(of(IMAGE)) <= 0.01]
    assert 10 < len(wanted) < 30
    assert Index((own, at) for at, own in enumerate(prints)).near(of(IMAGE), 0.01) == wanted
