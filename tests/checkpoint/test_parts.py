"""A shard, a rank or one of several saves is never taken for the model unasked."""

import json

import numpy as np
import pytest
from support.builders import batch_norm, codes, layer, saved, stopped, weights

import converter
from converter.checkpoint import series

MODEL = weights(layer("a", 30, 20) | layer("b", 20, 30))


@pytest.mark.parametrize("to", ["safetensors", "torch", "paddle"])
def test_one_shard_stops_unless_it_is_asked_for_as_it_is(tmp_path, to):
    converter.save(MODEL, tmp_path / "model", to, max_shard_size="3kB")
    shard = next((tmp_path / "model").glob("*-00001-of-*"))
    assert "Name its folder" in stopped("partial-model", shard, tmp_path / "out.pt")
    assert codes(converter.convert(shard, tmp_path / "out.pt", mapping="none")) == ["partial-model"]
    with pytest.warns(converter.ConversionWarning, match="one shard"):
        converter.load(shard)
    assert converter.convert(tmp_path / "model", tmp_path / "whole.npz").warnings == []


def test_an_index_tells_a_shard_of_any_name(tmp_path):
    for name in "abc":
        saved(tmp_path, weights(layer(name, 2, 3)), f"{name}.safetensors")
    places = {
        f"{name}.{leaf}": f"{name}.safetensors" for name in "ab" for leaf in ("weight", "bias")
    }
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    stopped("partial-model", tmp_path / "a.safetensors", tmp_path / "out.pt")
    assert converter.convert(tmp_path / "c.safetensors", tmp_path / "out.pt").warnings == []


def test_the_only_shard_is_the_model(tmp_path):
    source = saved(tmp_path, MODEL, "model-00001-of-00001.safetensors")
    assert converter.convert(source, tmp_path / "out.pt").warnings == []


def test_a_rank_is_the_model_only_if_the_others_have_its_weights(tmp_path):
    model = MODEL | weights(batch_norm("norm", 4))
    first = saved(tmp_path, model, "model_rank0.pt")
    saved(tmp_path, model | {"norm.running_mean": np.ones(4, "f4")}, "model_rank1.pt")
    assert converter.convert(first, tmp_path / "a.pdparams").warnings == []
    saved(tmp_path, model | {"b.weight": model["b.weight"] + 1}, "model_rank2.pt")
    stopped("partial-model", first, tmp_path / "b.pdparams")
    stopped("partial-model", tmp_path, tmp_path / "b.pdparams", select="model_rank1.pt")


@pytest.mark.parametrize(
    ("names", "latest"),
    [
        ("checkpoint_9.pth checkpoint_10.pth", 1),
        ("100.pt 20.pt", 0),
        ("G_1000.pth G_20000.pth", 1),
        ("model9.pt model10.pt", 1),
        ("5000steps.pt 900steps.pt", 0),
        ("epoch=9-val_loss=0.2.ckpt epoch=10-val_loss=0.1.ckpt", 1),
        ("val_loss=0.9-epoch=1.ckpt val_loss=0.1-epoch=2.ckpt", 1),
        ("epoch=1-step=90.ckpt epoch=1-step=100.ckpt", 1),
        ("weights.02-0.45.h5 weights.03-0.12.h5", 1),
        ("val_loss=0.12.pt val_loss=0.45.pt val_loss=0.9.pt", None),
        ("0.12.pt 0.45.pt", None),
        ("model_acc_91.pt model_acc_89.pt", None),
        ("loss_0_12.pt loss_0_45.pt", None),
        ("lr1e-3.pt lr1e-4.pt", None),
        ("resnet18.pt resnet50.pt", None),
        ("gpt_125m.pt gpt_350m.pt", None),
        ("run_1.pt run_2.pt", None),
        ("epoch=3-loss=0.1.pt epoch=3-loss=0.2.pt", None),
    ],
)
def test_only_a_count_of_steps_makes_a_series(names, latest):
    (group,) = series.among(names.split())
    found = series.by_step(group)
    assert (found and found[-1]) == (None if latest is None else names.split()[latest])


def test_numbered_models_of_other_shapes_are_no_series(tmp_path):
    for width in (32, 64):
        saved(tmp_path / "zoo", weights(layer("fc", width, 3)), f"mlp_{width}.pt")
    with pytest.raises(converter.SourceError, match="--select"):
        converter.convert(tmp_path / "zoo", tmp_path / "out.pdparams")
