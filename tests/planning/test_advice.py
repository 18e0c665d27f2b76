"""Every flag that a question prints is accepted and does what it says. None is ignored unsaid."""

import re
import shlex

import numpy as np
import pytest
from support.builders import batch_norm, bert, converted, layer, saved, weights

import converter
from converter import MappingError, UsageError
from converter.cli.common import options_from
from converter.cli.main import build_parser


def dense(name, outputs, inputs):
    """As Paddle stores it."""
    return {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}


def blocks(make, count=3):
    return {n: shape for i in range(count) for n, shape in make(i).items()}


def keras(kind, number, *shapes):
    path = f"layers/{kind}" + (f"_{number}" if number else "")
    return {f"{path}/vars/{at}": shape for at, shape in enumerate(shapes)}


class Conversion:
    def __init__(self, folder, source, template=None, output="out.pdparams", name="source.pt"):
        self.source = weights(source) if isinstance(next(iter(source.values())), tuple) else source
        self.words = [str(saved(folder, self.source, name)), str(folder / output), "--force"]
        if template:
            self.fresh = weights(template, seed=1)
            self.words += ["--like", str(saved(folder, self.fresh, output.replace("out", "fresh")))]

    def run(self, *flags):
        words = ["convert", *self.words, *shlex.split(" ".join(flags))]
        options = options_from(build_parser().parse_args(words))
        self.report = converter.convert(*self.words[:2], options=options)
        return dict(converter.load(self.words[1]))

    def questions(self, *flags):
        """For each open question, its answers as they are printed."""
        with pytest.raises(MappingError) as error:
            self.run(*flags)
        self.message = str(error.value)
        lines = re.findall(r"^ +(--.*)$", self.message, re.MULTILINE)
        return [[a for a in line.split("  or  ") if a.startswith("--")] for line in lines]


CNN = layer("conv", 4, 3, 3, 3) | layer("fc", 5, 16)
SORTED = {"name": "source.safetensors"}
ASKING = {
    "bare matrices": (
        blocks(lambda i: {f"b.{i}.w.weight": (4, 4)}) | {"b.9.x.w.weight": (4, 3)}, {},
    ),
    "loose kernels": (blocks(lambda i: {f"b.{i}.k": (3, 3, 3, 3)}), {"output": "out.h5"}),
    "a flattened image": (CNN, {"output": "out.h5"}),
    "rivals": (
        dict(sorted(blocks(lambda i: layer(f"b.{i}.a", 4, 4) | layer(f"b.{i}.c", 4, 4)).items())),
        {"template": blocks(lambda i: dense(f"l.{i}.x", 4, 4) | dense(f"l.{i}.y", 4, 4)), **SORTED},
    ),
    "squares": (
        blocks(lambda i: {f"b.{i}.m": (4, 4)}),
        {"template": blocks(lambda i: {f"l.{i}.w": (4, 4)})},
    ),
    "cubes": (
        blocks(lambda i: {f"b.{i}.m": (2, 4, 4)}),
        {"template": blocks(lambda i: {f"l.{i}.w": (2, 4, 4)})},
    ),
    "a kernel of no layer": (
        {"conv.weight": (3, 3, 1, 1)},
        {"template": {"filters": (1, 1, 3, 3)}, "output": "out.h5"},
    ),
    "a class more": (layer("fc", 80, 4), {"template": dense("head", 81, 4)}),
    "scales that are layers in Keras": (
        {"p.scale": (6,), "q.scale": (6,)},
        {"template": keras("layer_scale", 0, (6,)) | keras("layer_scale", 1, (6,)),
         "output": "out.weights.h5", **SORTED},
    ),
    "a tied output matrix": (
        {"shared.weight": (9, 4)},
        {"template": {"shared.weight": (9, 4), "lm_head_weight": (4, 9)}},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", ASKING)
def test_each_printed_answer_is_accepted_and_gives_another_result(tmp_path, case):
    conversion = Conversion(tmp_path, ASKING[case][0], **ASKING[case][1])
    questions = conversion.questions()
    assert 0 < len(questions) <= 1 + (case == "bare matrices"), conversion.message
    for at, answers in enumerate(questions):
        others = [own[0] for own in questions[:at] + questions[at + 1 :]]
        results = set()
        for answer in answers:
            out = conversion.run(answer, *others)
            assert not [w for w in conversion.report.warnings if "no effect" in w], answer
            results.add(tuple((name, t.tobytes()) for name, t in sorted(out.items())))
        assert len(results) == len(answers), answers


def test_a_glob_is_printed_only_where_it_meets_nothing_else(tmp_path):
    source = {"0.weight": (4, 3), "1.weight": (4, 4), **layer("2", 4, 4), "x.weight": (4, 4)}
    conversion = Conversion(tmp_path, source)
    assert conversion.questions()[0][1] == "--keep 0.weight --keep 1.weight"


@pytest.mark.parametrize("shape", [(3, 3, 1, 1), (3, 3, 3, 3), (4, 2, 3, 3)])
def test_equal_shapes_do_not_prove_that_axes_mean_the_same(tmp_path, shape):
    template = {"filters": (*shape[2:], shape[1], shape[0])}
    conversion = Conversion(tmp_path, {"kernel_matrix": shape}, template, "out.h5")
    out = conversion.run(conversion.questions()[0][0])
    assert (
        out["filters"].tolist() == conversion.source["kernel_matrix"].transpose(2, 3, 1, 0).tolist()
    )


def test_distinct_sizes_and_position_tables_need_no_question(tmp_path):
    source = {"grid": (1, 2, 3, 5), "pos_embed": (1, 4, 4)}
    conversion = Conversion(tmp_path, source, {"g": (1, 3, 5, 2), "positions": (1, 4, 4)}, "out.h5")
    out = conversion.run()
    assert out["g"].tolist() == conversion.source["grid"].transpose(0, 2, 3, 1).tolist()
    assert out["positions"].tolist() == conversion.source["pos_embed"].tolist()


@pytest.mark.parametrize("is_packed", [True, False])
def test_paddledetections_packed_attention_is_filled(tmp_path, is_packed):
    parts = layer("a.q_proj", 4, 4) | layer("a.k_proj", 4, 4) | layer("a.v_proj", 4, 4)
    packed = {"a.in_proj_weight": (12, 4), "a.in_proj_bias": (12,)}
    template = {"s.in_proj_weight": (4, 12), "s.in_proj_bias": (12,), **dense("s.out_proj", 4, 4)}
    conversion = Conversion(
        tmp_path, (packed if is_packed else parts) | layer("a.out_proj", 4, 4), template
    )
    out, source = conversion.run(), conversion.source
    rows = (
        source["a.in_proj_weight"]
        if is_packed
        else np.concatenate([source[f"a.{p}_proj.weight"] for p in "qkv"])
    )
    assert out["s.in_proj_weight"].tolist() == rows.T.tolist()
    assert out["s.out_proj.weight"].tolist() == source["a.out_proj.weight"].T.tolist()


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_an_output_matrix_follows_the_embedding_that_the_config_ties_it_to(tmp_path, shape):
    (tmp_path / "config.json").write_text('{"model_type": "bart", "vocab_size": 9}')
    conversion = Conversion(
        tmp_path, {"shared.weight": (9, 4)}, {"shared.weight": (9, 4), "lm_head_weight": shape}
    )
    table = conversion.source["shared.weight"]
    assert (
        conversion.run()["lm_head_weight"].tolist()
        == (table if shape == (9, 4) else table.T).tolist()
    )


def test_a_transposed_copy_of_the_embedding_is_no_loss(tmp_path):
    table = weights({"t": (9, 4)})["t"]
    source = {"embed.weight": table, "lm_head_weight": table.T}
    conversion = Conversion(tmp_path, source, {"words.weight": (9, 4)}, "out.pt", "source.pdparams")
    assert conversion.run()["words.weight"].tolist() == table.tolist()
    assert conversion.report.discarded == []


@pytest.mark.parametrize(
    ("source", "template"),
    [
        ({"m": (6, 4)}, {"w": (8, 3)}),
        ({"a": (2, 5), "b": (3, 5), "c": (3, 5)}, {"w": (5, 8)}),
        ({"w": (3, 5, 7)}, {"x.0": (5, 7), "x.1": (5, 7), "x.2": (5, 7)}),
        ({"fc.lora_A.weight": (2, 7), "fc.lora_B.weight": (5, 2)}, {}),
        ({"fc.weight_scale": (7,)}, {}),
    ],
)
def test_no_flag_is_offered_that_discards_what_is_needed(tmp_path, source, template):
    conversion = Conversion(tmp_path, source | layer("fc", 5, 7), template | dense("fc", 5, 7))
    conversion.questions()
    assert not re.search("--drop|--reinit", conversion.message), conversion.message


def test_what_truly_has_no_place_may_be_dropped_and_the_report_says_so_first(tmp_path):
    conversion = Conversion(tmp_path, layer("fc", 5, 7) | layer("aux", 2, 3), dense("fc", 5, 7))
    conversion.run(conversion.questions()[0][0])
    assert str(conversion.report).startswith("Discarded trained weights: aux.weight, aux.bias.\n")
    assert (
        converted(tmp_path, bert() | {"embeddings.position_ids": np.arange(9)})[0].discarded == []
    )


@pytest.mark.parametrize("classes", [81, 79])
def test_rows_are_padded_from_the_template_or_cut(tmp_path, classes):
    source = blocks(lambda i: layer(f"score.{i}", 80, 4))
    conversion = Conversion(tmp_path, source, blocks(lambda i: dense(f"head.{i}", classes, 4)))
    (answers,) = conversion.questions()
    assert answers[0] == "--resize 'head.*.*'"
    out = conversion.run(answers[0])
    for i in range(3):
        rows = [
            conversion.source[f"score.{i}.weight"][:classes].T,
            conversion.fresh[f"head.{i}.weight"][:, 80:],
        ]
        assert out[f"head.{i}.weight"].tolist() == np.concatenate(rows, 1).tolist()
        assert (
            out[f"head.{i}.bias"][:79].tolist()
            == conversion.source[f"score.{i}.bias"][:79].tolist()
        )
    assert len(conversion.report.discarded) == (6 if classes < 80 else 0)


def test_rows_are_resized_under_the_registry_too(tmp_path):
    fresh = bert() | weights({"embeddings.word_embeddings.weight": (13, 8)})
    converter.convert(saved(tmp_path, fresh), tmp_path / "fresh.pdparams")
    flags = {"like": tmp_path / "fresh.pdparams"}
    with pytest.raises(MappingError, match="--resize embeddings.word_embeddings.weight"):
        converted(tmp_path, bert(), **flags)
    name = "embeddings.word_embeddings.weight"
    out = converted(tmp_path, bert(), resize=name, **flags)[1]
    assert out[name].tolist() == [*bert()[name].tolist(), *fresh[name][11:].tolist()]


KERAS_CNN = keras("conv2d", 0, (3, 3, 3, 4), (4,)) | keras("dense", 0, (16, 5), (5,))


def test_flatten_overrides_a_mapping_file(tmp_path):
    conversion = Conversion(tmp_path, CNN, KERAS_CNN, "out.weights.h5")
    wanted = conversion.run("--flatten fc=4")["layers/dense/vars/0"]
    inferred = converter.infer_mapping(conversion.words[0], conversion.words[-1], flatten="fc=1")
    (tmp_path / "m.yaml").write_text(inferred["mapping"])
    mapping = f"--mapping {tmp_path}/m.yaml"
    assert conversion.run(mapping)["layers/dense/vars/0"].tolist() != wanted.tolist()
    assert (
        conversion.run(mapping, "--flatten fc=4")["layers/dense/vars/0"].tolist() == wanted.tolist()
    )


def test_flatten_that_a_rule_keeps_from_applying_stops_the_conversion(tmp_path):
    (tmp_path / "m.yaml").write_text("version: 1\nrules: [{match: fc.weight, transpose: true}]\n")
    with pytest.raises(UsageError, match="--flatten fc=4 has no effect"):
        converted(tmp_path, weights(CNN), "out.h5", mapping=tmp_path / "m.yaml", flatten="fc=4")


def test_norms_that_only_share_an_images_size_are_asked_about(tmp_path):
    source = CNN | layer("wide", 16, 4, 1, 1) | batch_norm("bn", 16)
    template = (
        KERAS_CNN
        | keras("conv2d", 1, (1, 1, 4, 16), (16,))
        | keras("batch_normalization", 0, *[(16,)] * 4)
    )
    conversion = Conversion(
        tmp_path, dict(sorted(source.items())), template, "out.weights.h5", **SORTED
    )
    assert (
        converter.infer_mapping(conversion.words[0], conversion.words[-1])["mapping"].count(
            "flatten:"
        )
        == 1
    )
    assert conversion.questions("--flatten fc=4") == [["--flatten bn=4", "--flatten bn=1"]]
    out = conversion.run("--flatten fc=4 --flatten bn=1")
    assert (
        out["layers/batch_normalization/vars/0"].tolist() == conversion.source["bn.weight"].tolist()
    )


@pytest.mark.parametrize(
    "flags",
    ["--kind 'pooler.*=linear'", "--flatten pooler.dense=2", "--allow-overflow", "--seed 3",
     "--rtol 0.1", "--device cpu", "--input-shape 2x3", "--source-model a.b:c",
     "--mapping none --set heads=2", "--level weights --atol 0.1"],
)  # fmt: skip
def test_a_flag_that_does_nothing_is_warned_of(tmp_path, flags):
    conversion = Conversion(tmp_path, bert())
    conversion.run(flags)
    name = re.findall(r"--[\w-]+", flags)[-1]
    assert [w for w in conversion.report.warnings if w.startswith(name) and "no effect" in w]


def test_guesses_about_convolutions_are_named(tmp_path):
    source = layer("first", 4, 3, 3, 3) | layer("spatial", 4, 1, 3, 3) | layer("grow", 4, 4, 2, 2)
    conversion = Conversion(tmp_path, source, output="out.weights.h5")
    assert "layers/conv2d_1/vars/0" in conversion.run()
    notes = " ".join(conversion.report.warnings)
    assert "depthwise_conv2d and not conv2d: spatial" in notes
    assert "conv2d and not conv_transpose2d: grow" in notes
    assert "layers/conv2d_transpose/vars/0" in conversion.run("--kind grow=conv_transpose2d")


@pytest.mark.parametrize("names", [("_orig_mod.a", "_orig_mod.b"), ("x._orig_mod.a", "b")])
def test_a_wrapper_that_stays_is_noted_with_the_flag_that_removes_it(tmp_path, names):
    conversion = Conversion(
        tmp_path, {f"{name}.bias": (2,) for name in names}, output="out.safetensors"
    )
    conversion.run()
    flag = conversion.report.notes[0].partition("needs ")[2]
    assert list(conversion.run(flag)) == [f"{n.replace('_orig_mod.', '')}.bias" for n in names]
