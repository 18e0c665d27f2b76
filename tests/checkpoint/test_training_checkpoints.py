"""Finding the weights, folding, provenance, and whole checkpoints."""

import argparse
import gzip
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from support.builders import (
    SAMPLES,
    assert_same_tensors,
    converted,
    layer,
    pickled,
    saved,
    stopped,
    weights,
)

import converter

MODEL, OTHER = weights(layer("fc", 3, 4)), weights(layer("fc", 3, 4), seed=1)
OPTIMIZER = {
    "state": {0: {"exp_avg": np.ones((3, 4), "f4")}},
    "param_groups": [{"lr": 0.1, "betas": (0.9, 0.99)}],
}


@pytest.mark.parametrize("key", ["model", "state_dict", "net", "whatever", "opt"])
def test_weights_are_found_under_any_key(tmp_path, key):
    tree = {
        key: MODEL,
        "adam": OPTIMIZER,
        "loss": np.ones(1),
        "rng": {"cpu": np.ones(5000, "u1")},
        "criterion": {"weight": np.ones(3)},
    }
    report = converter.convert(pickled(tmp_path, tree), tmp_path / "out.pt")
    assert_same_tensors(converter.load(tmp_path / "out.pt"), MODEL)
    assert report.selected == key and set(report.dropped) == {"adam", "loss", "rng", "criterion"}


@pytest.mark.parametrize(
    "tree",
    [{"model": MODEL, "ema": OTHER}, {"G": {"net": MODEL}, "D": {"net": OTHER}}, [MODEL, OTHER]],
)
def test_equal_models_are_listed_and_never_picked(tmp_path, tree):
    path = pickled(tmp_path, tree)
    first, second = converter.inspect(path).candidates
    with pytest.raises(converter.SourceError, match=f"--select {first} .*\n  --select {second} "):
        converter.convert(path, tmp_path / "out.pt")
    assert_same_tensors(converter.load(path, second), OTHER)


def test_loose_tensors_with_a_parameters_name_do_not_pass_for_the_model(tmp_path):
    tree = {"class_weight": np.ones(3), "gamma": np.ones(()), "model": MODEL}
    assert_same_tensors(converter.load(pickled(tmp_path, tree)), MODEL)
    assert_same_tensors(converter.load(pickled(tmp_path, {**MODEL, "adam": OPTIMIZER})), MODEL)
    unnamed = {"x": np.ones(9), "meta": {"y": np.ones(1)}}
    assert list(converter.load(pickled(tmp_path, unnamed))) == ["x", "meta.y"]


def test_a_part_of_the_model_that_is_saved_again_is_no_second_model(tmp_path):
    whole = {f"backbone.{name}": value for name, value in MODEL.items()} | OTHER
    tree = {"hyper_parameters": {"backbone": MODEL}, "state_dict": whole}
    assert_same_tensors(converter.load(pickled(tmp_path, tree)), whole)


def test_a_variable_below_another_is_not_taken_for_a_slot(tmp_path):
    kept = weights({"embedding": (4, 3), "embedding/projection": (3, 2)})
    assert not converter.convert(
        saved(tmp_path, kept, "a.ckpt", to="tf"), tmp_path / "out.npz"
    ).dropped


def test_strings_beside_tensors_are_reported(tmp_path):
    report = converter.convert(
        pickled(tmp_path, {**MODEL, "arch": "mlp"}), tmp_path / "out.safetensors"
    )
    assert report.dropped == {"arch": "not a tensor"}


def test_a_run_folder_says_which_checkpoint_and_whose_commit(tmp_path):
    run = SAMPLES / "torch-run-folder/run"
    report = converter.convert(run, tmp_path / "out.pt", expect_commit="1a2b3c4d5e")
    assert "checkpoint_10.pth" in str(report) and not report.warnings
    assert report.provenance == {"commit": "1a2b3c4", "config_file": "config.yml"}
    for unasked in (report, converter.inspect(run)):
        assert "config.yml" in str(unasked) and "batch_size" not in str(unasked) + unasked.to_json()
    asked = converter.inspect(run, show_config=True)
    assert asked.provenance["config"] == "solver:\n  batch_size: 2\n" and "batch_size" in str(asked)
    assert "the run's is 1a2b3c4" in converter.inspect(run, expect_commit="fffffff").warnings[0]


def test_optimizer_slots_are_dropped_whatever_they_are_called(tmp_path):
    kept = weights({"dense/kernel": (4, 3), "dense/bias": (3,)})
    slots = weights(
        {
            "dense/kernel/Lion": (4, 3),
            "dense/kernel/Lion_1": (4, 3),
            "training/dense/bias/m": (3,),
            "beta1_power": (),
            "global_step": (),
        }
    )
    report = converter.convert(
        saved(tmp_path, kept | slots, "a.ckpt", to="tf"), tmp_path / "out.pt"
    )
    assert set(report.dropped) == set(slots)
    assert sorted(converter.load(tmp_path / "out.pt")) == ["dense.bias", "dense.weight"]


def test_pruning_masks_fold_and_show_their_sparsity(tmp_path):
    mask = np.array([[1, 0, 0, 0]] * 3, "f4")
    pruned = {
        "fc.bias": MODEL["fc.bias"],
        "fc.weight_orig": MODEL["fc.weight"],
        "fc.weight_mask": mask,
    }
    _, out = converted(tmp_path, pruned)
    assert out["fc.weight"].tolist() == (MODEL["fc.weight"] * mask).T.tolist()
    assert converter.inspect(tmp_path / "source.pt").sparsity == {
        "tensors": {"fc.weight": 0.75},
        "total": 0.75,
        "of_model": 0.6,
    }
    assert_same_tensors(converted(tmp_path, pruned, "out.pt", no_fold=True)[1], pruned)
    masks = saved(tmp_path, {"module.fc.weight": mask.astype(bool)}, "masks.npz")
    assert_same_tensors(converted(tmp_path, MODEL, mask=masks)[1], out)
    with pytest.raises(converter.MappingError, match="match no weight"):
        converted(tmp_path, MODEL, mask=saved(tmp_path, {"other.weight": mask}, "masks.npz"))


def test_spectral_norm_is_not_taken_for_pruning(tmp_path):
    spectral = weights({"fc.weight_orig": (3, 4), "fc.weight_u": (3,), "fc.weight_v": (4,)})
    assert_same_tensors(converted(tmp_path, spectral, "out.pt", no_fold=True)[1], spectral)


def test_a_whole_checkpoint_keeps_its_plain_state(tmp_path):
    tree = {
        "epoch": 3,
        "big": 1 << 70,
        "model": OrderedDict(MODEL),
        "optimizer": OPTIMIZER,
        "args": argparse.Namespace(tags={"a"}),
        "hook": print,
    }
    report = converter.convert(pickled(tmp_path, tree), tmp_path / "a.pt", select=".")
    assert list(report.dropped) == ["hook"]
    converter.convert(tmp_path / "a.pt", tmp_path / "b", "oneflow", select=".")
    converter.convert(tmp_path / "b", tmp_path / "c.pdparams", select=".", mapping="none")
    back = pickle.loads((tmp_path / "c.pdparams").read_bytes())
    assert (back["epoch"], back["big"], back["args"]) == (3, 1 << 70, {"tags": {"a"}})
    assert back["optimizer"]["param_groups"] == OPTIMIZER["param_groups"]
    assert back["optimizer"]["state"][0]["exp_avg"].tolist() == np.ones((3, 4)).tolist()
    assert_same_tensors(back["model"], MODEL)


def test_a_whole_checkpoint_changes_convention_in_its_model_only(tmp_path):
    source = SAMPLES / "torch-training-model-state-dict/checkpoint.pt"
    stopped("lost-training-state", source, tmp_path / "out.pdparams", select=".")
    report = converter.convert(
        source, tmp_path / "out.pdparams", select=".", accept="lost-training-state"
    )
    before, after = converter.load(source), converter.load(tmp_path / "out.pdparams")
    assert after["fc.weight"].tolist() == before["fc.weight"].T.tolist() and "bn._mean" in after
    assert any("optimizer" in warning for warning in report.warnings)
    assert converter.verify(source, tmp_path / "out.pdparams", "weights", select=".")


def test_repair_keeps_rays_container(tmp_path):
    source = SAMPLES / "torch-ray-gzip/checkpoint"
    report = converter.repair(source, tmp_path / "fixed")
    assert any(key.endswith("anneal_func") for key in report.removed)
    before, after = (pickle.loads(path.read_bytes()) for path in (source, tmp_path / "fixed"))
    assert list(after) == list(before) and after["current_epoch"] == before["current_epoch"]
    assert gzip.decompress(after["model"]).startswith(b"PK")
    assert converter.diff(source, tmp_path / "fixed", select=".")
