"""By conventions, a guess that would load if it were wrong is settled by evidence, or asked."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from support.builders import batch_norm, codes, converted, layer, saved, stopped, weights

import converter

CONV = layer("conv", 8, 3, 3, 3)


def written(folder, shapes, name):
    """safetensors' own writer sorts the names, and ours does not."""
    if not name.endswith(".safetensors"):
        return saved(folder, weights(shapes), name)
    save_file(weights(shapes), folder / name)
    return folder / name


def asked(folder, shapes, name="out.h5", source="source.pt", **flags):
    """Returns the first choice of each question."""
    with pytest.raises(converter.MappingError) as error:
        converter.convert(written(folder, shapes, source), folder / name, **flags)
    return [question["choices"][0]["flags"] for question in error.value.questions]


@pytest.mark.parametrize("source", ["source.pt", "source.safetensors"])
def test_an_autoencoders_image_is_asked_about_on_both_sides(tmp_path, source):
    shapes = CONV | layer("enc", 10, 128) | layer("dec", 128, 10) | layer("back", 3, 8, 3, 3)
    questions = asked(tmp_path, shapes, source=source)
    assert sorted(questions) == ["--flatten enc.weight=8", "--unflatten dec.weight=8"]


def test_a_made_image_and_the_norms_beside_one_are_reordered(tmp_path):
    shapes = CONV | batch_norm("flat", 32) | layer("enc", 5, 32) | layer("dec", 32, 5)
    source = weights(shapes | layer("back", 3, 8, 3, 3))
    _, out = converted(tmp_path, source, "out.h5", flatten="enc=8", unflatten="dec=8")
    by_pixel = np.arange(32).reshape(8, 4).T.ravel()
    assert out["enc/kernel"].tolist() == source["enc.weight"][:, by_pixel].T.tolist()
    assert out["flat/moving_mean"].tolist() == source["flat.running_mean"][by_pixel].tolist()
    assert out["dec/kernel"].tolist() == source["dec.weight"][by_pixel].T.tolist()
    assert out["dec/bias"].tolist() == source["dec.bias"][by_pixel].tolist()


def test_a_recurrent_layer_may_read_an_image_too(tmp_path):
    source = weights(CONV | {"rnn.weight_ih_l0": (3, 32), "rnn.weight_hh_l0": (3, 3)})
    shapes = {name: value.shape for name, value in source.items()}
    assert asked(tmp_path, shapes) == ["--flatten rnn.weight_ih_l0=8"]
    _, out = converted(tmp_path, source, "out.h5", flatten="rnn=8")
    wanted = source["rnn.weight_ih_l0"].reshape(3, 8, 4).transpose(2, 1, 0).reshape(32, 3)
    assert out["rnn/simple_rnn_cell/kernel"].tolist() == wanted.tolist()


def test_an_answer_on_the_kind_does_not_hide_the_question_on_the_image(tmp_path):
    questions = asked(tmp_path, CONV | {"fc.weight": (2, 32)})
    assert questions == ["--kind fc.weight=linear", "--flatten fc.weight=8"]


def test_a_block_that_widens_and_narrows_reads_no_image(tmp_path):
    shapes = CONV | layer("qkv", 8, 8) | layer("widen", 32, 8) | layer("narrow", 8, 32)
    assert converted(tmp_path, weights(shapes), "out.h5")[0].ok


@pytest.mark.parametrize("name", ["up", "conv2", "upconv", "3"])
def test_a_square_convolution_is_asked_about_whatever_its_name(tmp_path, name):
    shapes = CONV | layer(name, 8, 8, 3, 3)
    stopped("guessed-kind", saved(tmp_path, weights(shapes)), tmp_path / "out.msgpack")
    # Keras stores both alike.
    assert converted(tmp_path, weights(shapes), "out.h5")[0].warnings == []


def test_blocks_are_asked_about_once(tmp_path):
    shapes = {n: s for at in range(4) for n, s in layer(f"blocks.{at}.conv", 8, 8, 3, 3).items()}
    assert asked(tmp_path, shapes, "out.msgpack") == ["--kind 'blocks.*.conv.weight'=conv2d"]
    report, _ = converted(tmp_path, weights(shapes), "out.msgpack", accept="guessed-kind")
    assert len(report.remarks[0]["subjects"]) == 4


def test_a_default_name_in_flax_tells_a_plain_convolution(tmp_path):
    kernel = weights({"Conv_0.kernel": (3, 3, 4, 4), "Conv_0.bias": (4,)})
    converter.convert(saved(tmp_path, kernel, "a.msgpack"), tmp_path / "a.pt")
    turned = {name.replace("Conv", "ConvTranspose"): value for name, value in kernel.items()}
    stopped("guessed-kind", saved(tmp_path, turned, "b.msgpack"), tmp_path / "b.pt")


def test_neighbours_show_that_a_convolution_with_no_bias_is_transposed(tmp_path):
    shapes = {"0.weight": (10, 8, 4, 4), **batch_norm("1", 8), "3.weight": (8, 3, 4, 4)}
    report, out = converted(tmp_path, weights(shapes), "out.msgpack")
    assert (out["0.kernel"].shape, out["3.kernel"].shape) == ((4, 4, 10, 8), (4, 4, 8, 3))
    assert "likely-kind" in codes(report)


@pytest.mark.parametrize(
    ("source", "shapes"),
    [
        ("a.pdparams", {"lab.scale": (1,), "lab.bias": (1,)}),
        ("a.pdparams", {"film.scale": (4,), "film.bias": (4,)}),
        ("a.msgpack", {"ls.scale": (4,)}),
        ("a.h5", {"ls/gamma": (4,)}),
    ],
)
def test_vectors_with_a_norms_names_may_be_a_modules_own(tmp_path, source, shapes):
    assert len(asked(tmp_path, shapes, "out.pt", source)) == 1


def test_a_module_that_holds_layers_is_no_norm(tmp_path):
    block = weights({"block/gamma": (4,), "block/fc/kernel": (3, 4), "block/fc/bias": (4,)})
    converter.convert(saved(tmp_path, block, "a.ckpt", to="tf"), tmp_path / "a.pt")
    assert sorted(converter.load(tmp_path / "a.pt")) == [
        "block.fc.bias",
        "block.fc.weight",
        "block.gamma",
    ]


def test_a_norms_name_settles_it(tmp_path):
    source = saved(tmp_path, weights({"norm1.scale": (4,), "norm1.bias": (4,)}), "a.pdparams")
    converter.convert(source, tmp_path / "a.pt")
    assert sorted(converter.load(tmp_path / "a.pt")) == ["norm1.bias", "norm1.weight"]


def test_a_file_that_sorts_its_names_cannot_order_layers_for_keras(tmp_path):
    shapes, output = layer("second", 4, 4) | layer("first", 4, 4), tmp_path / "out.weights.h5"
    stopped("guessed-order", written(tmp_path, shapes, "a.safetensors"), output)
    assert codes(converter.convert(saved(tmp_path, weights(shapes)), output)) == ["target-model"]
    numbered = layer("fc1", 4, 4) | layer("fc2", 4, 4)
    assert converter.convert(written(tmp_path, numbered, "b.safetensors"), output, force=True)


def test_a_template_cannot_tell_a_square_convolutions_direction_either(tmp_path):
    tensors, output = weights(layer("grow", 4, 4, 3, 3)), tmp_path / "out.msgpack"
    source = saved(tmp_path, tensors)
    fresh = saved(tmp_path, weights({"up.kernel": (3, 3, 4, 4), "up.bias": (4,)}), "a.msgpack")
    stopped("guessed-kind", source, output, like=fresh)
    assert "doubt:" in converter.infer_mapping(source, fresh).mapping
    converter.convert(source, output, like=fresh, kind="grow=conv_transpose2d")
    mirrored = tensors["grow.weight"].transpose(2, 3, 0, 1)[::-1, ::-1]
    assert converter.load(output)["up.kernel"].tolist() == mirrored.tolist()
    fresh = saved(
        tmp_path, weights({"Conv_0.kernel": (3, 3, 4, 4), "Conv_0.bias": (4,)}), "b.msgpack"
    )
    assert converter.convert(source, output, like=fresh, force=True).warnings == []
