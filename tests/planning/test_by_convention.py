"""The automatic choice without the registry, and the flags."""

import re
import shlex

import numpy as np
import pytest
from support.builders import (
    assert_same_tensors,
    batch_norm,
    command,
    converted,
    layer,
    pickled,
    saved,
    weights,
)

import converter

MLP = weights(layer("fc", 3, 3) | layer("head", 2, 3))
WITH_EMBEDDING = weights({"table.weight": (3, 3), "proj.weight": (3, 3)})


def test_a_shared_convention_passes_names_and_values_through(tmp_path):
    tensors = weights({"module.table.weight": (3, 3)})
    report, out = converted(tmp_path, tensors, "out", to="oneflow")
    assert report.mapping["method"] == "same"
    assert_same_tensors(out, tensors)


def test_conventions_settle_whole_layers(tmp_path):
    source = weights(layer("conv", 4, 3, 2, 2) | batch_norm("bn", 4) | layer("fc", 4, 4)) | {
        "bn.num_batches_tracked": np.array(9)
    }
    report, out = converted(
        tmp_path, {f"module._orig_mod.{name}": value for name, value in source.items()}
    )
    assert out["fc.weight"].tolist() == source["fc.weight"].T.tolist()
    assert out["bn._mean"].tolist() == source["bn.running_mean"].tolist()
    assert out["bn._variance"].tolist() == source["bn.running_var"].tolist()
    assert (report.mapping["method"], report.counts["transposed"], report.counts["dropped"]) == (
        "conventions",
        1,
        1,
    )
    converter.convert(tmp_path / "out.pdparams", tmp_path / "back.pt")
    assert_same_tensors(
        converter.load(tmp_path / "back.pt"), source | {"bn.num_batches_tracked": np.array(0)}
    )
    _, out = converted(tmp_path, source, "out.ckpt", to="tf")
    assert out["conv/kernel"][1, 0, 2, 3] == source["conv.weight"][3, 2, 1, 0]


def test_a_bare_matrix_is_a_question_whose_flags_settle_it(tmp_path):
    saved(tmp_path, WITH_EMBEDDING)
    asked = command("convert", "source.pt", "out.pdparams", cwd=tmp_path)
    assert asked.returncode == 2 and not (tmp_path / "out.pdparams").exists()
    answers = (
        re.search("--keep table.weight", asked.stderr)[0],
        re.search("--transpose proj.weight", asked.stderr)[0],
    )
    assert (
        command(
            "convert", "source.pt", "out.pdparams", *shlex.split(" ".join(answers)), cwd=tmp_path
        ).returncode
        == 0
    )
    assert_same_tensors(
        converter.load(tmp_path / "out.pdparams"),
        WITH_EMBEDDING | {"proj.weight": WITH_EMBEDDING["proj.weight"].T},
    )


def test_a_square_matrix_is_in_doubt_among_matrices_that_lie_the_other_way(tmp_path):
    with pytest.raises(converter.MappingError, match="fc.weight .*other way round"):
        converted(
            tmp_path, MLP | weights({"wide.weight": (3, 9), "wide.bias": (9,)}), keep="wide.*"
        )


def test_a_matrix_whose_bias_fits_the_other_axis_is_a_question(tmp_path):
    with pytest.raises(converter.MappingError, match="--keep wide.weight"):
        converted(tmp_path, weights({"wide.weight": (3, 9), "wide.bias": (9,)}))


def test_a_bare_vector_is_settled_by_its_name_or_asked(tmp_path):
    _, out = converted(tmp_path, weights({"prelu.weight": (4,), "norm.weight": (4,)}))
    assert sorted(out) == ["norm.weight", "prelu._weight"]
    with pytest.raises(converter.MappingError, match="--kind 2.weight=prelu"):
        converted(tmp_path, weights({"2.weight": (4,)}))


def test_a_linear_layer_after_a_flatten_is_asked_and_reordered(tmp_path):
    source = weights(layer("conv", 2, 3, 1, 1) | layer("fc", 1, 6))
    with pytest.raises(converter.MappingError, match="--flatten fc.weight=2"):
        converted(tmp_path, source, "out.h5")
    _, out = converted(tmp_path, source, "out.h5", flatten="fc=2")
    assert out["fc/kernel"][:, 0].tolist() == source["fc.weight"][0, [0, 3, 1, 4, 2, 5]].tolist()


def test_keras_numbers_layers_in_their_order_though_the_source_sorted_them(tmp_path):
    source = weights(layer("10", 3, 3) | layer("2", 3, 3))
    _, out = converted(tmp_path, source, "out.weights.h5")
    assert out["layers/dense_1/vars/1"].tolist() == source["10.bias"].tolist()


def test_transpose_never_applies_twice_and_leaves_vectors(tmp_path):
    _, out = converted(tmp_path, MLP, transpose="fc.*")
    assert_same_tensors(out, {name: value.T for name, value in MLP.items()})


def test_mapping_none_changes_the_container_only(tmp_path):
    report, out = converted(tmp_path, MLP, mapping="none")
    assert_same_tensors(out, MLP)
    assert report.mapping["method"] == "none"


def test_a_neutral_container_remembers_whose_tensors_it_holds(tmp_path):
    source = saved(tmp_path, weights(layer("fc", 3, 3)), "a.pdparams")
    for name in ("b.npz", "b.safetensors"):
        converter.convert(source, tmp_path / name, mapping="none")
        converter.convert(tmp_path / name, tmp_path / "c.pt", force=True)
        assert (
            converter.load(tmp_path / "c.pt")["fc.weight"].tolist()
            == converter.load(source)["fc.weight"].T.tolist()
        )


def test_square_matrices_of_an_unknown_framework_are_a_question(tmp_path):
    source = pickled(tmp_path, weights(layer("fc", 3, 3)))
    with pytest.raises(converter.MappingError, match="--source-convention"):
        converter.convert(source, tmp_path / "out.pdparams")
    assert (
        converter.convert(source, tmp_path / "out.pdparams", source_convention="torch").counts[
            "transposed"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"strip_prefix": "net"}, ["fc.weight", "fc1.weight"]),
        ({"strip_prefix": "net.", "add_prefix": "m."}, ["m.fc.weight", "m.fc1.weight"]),
        ({"rename": "fc=head"}, ["net.head.weight", "net.fc1.weight"]),
        ({"rename": {"fc": "fc1", "fc1": "fc"}}, ["net.fc1.weight", "net.fc.weight"]),
        ({"rename": ["net=a", "weight=w"]}, ["a.fc.w", "a.fc1.w"]),
        ({"rename": "net.*.weight=*/kernel"}, ["fc/kernel", "fc1/kernel"]),
        ({"drop": "*fc1*"}, ["net.fc.weight"]),
        ({"select": "net"}, ["fc.weight", "fc1.weight"]),
    ],
)
def test_flags_change_names(tmp_path, options, names):
    source = weights({"net.fc.weight": (2,), "net.fc1.weight": (2,)})
    _, out = converted(tmp_path, source, "out.pt", **options)
    assert_same_tensors(out, dict(zip(names, source.values())))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rename": "fc=head"}, "Both 'fc.weight' and 'head.weight'"),
        ({"rename": "nope=x"}, "matches no name"),
        ({"rename": "nope"}, "OLD=NEW"),
        ({"transpose": "fc.wieght"}, "Did you mean 'fc.weight'"),
        ({"transpose": "fc.bias"}, "no matrix"),
        ({"transpose": "fc.*", "keep": "*"}, "Both --keep and --transpose"),
        ({"drop": "*"}, "nothing to write"),
        ({"dtype": "int8"}, "cannot cast"),
        ({"max_shard_size": "big"}, "not a size"),
        ({"mapping": "bret"}, "Did you mean 'bert'"),
        ({"mapping": "bert"}, "not those of bert"),
        ({"select": "modle"}, "no 'modle'"),
        ({"to": "padle"}, "Did you mean 'paddle'"),
        ({"dorp": "x"}, "Did you mean 'drop'"),
    ],
)
def test_a_wrong_flag_is_named(tmp_path, options, words):
    with pytest.raises(converter.ConverterError, match=words):
        converted(tmp_path, MLP, "out.pt", **options)


def test_a_dry_run_prints_the_plan_and_writes_nothing(tmp_path):
    report = converter.convert(saved(tmp_path, MLP), tmp_path / "new/out.pdparams", dry_run=True)
    assert re.search(r"head.weight +<- +head.weight +3x2 +float32 +transpose", str(report))
    assert not (tmp_path / "new").exists()
