"""What can be done with two live models besides a plain port: flags, files and libraries' names."""

import json
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from support import flow_cases
from support.frameworks import assert_forward_parity
from support.library_pairs import CODE, Bench, Pair

import weightferry
from converter.cli.main import main

pytestmark = pytest.mark.integration

EXAMPLES = Path(__file__).parents[3] / "examples"
CONFIGS = runpy.run_path(str(CODE / "libraries.py"))["CONFIGS"]
SMALL = Pair("torch_apart", "torch_interleaved", "tokens")
LARGER = Pair("torch_larger", "torch_larger_interleaved", "tokens")
SWAPPED = Pair("torch_apart", "torch_swapped", "tokens")
NEW_HEAD = Pair("torch_auxiliary", "torch_new_head", "floats 2 8")
IN_FILES = [
    Pair("torch_stacked", "torch_interleaved", "tokens"),
    Pair("torch_rotary_pairs", "torch_grouped_stacked", "tokens"),
    Pair("torch_grouped", "torch_rotary_pairs", "tokens"),
    Pair("torch_tied", "torch_swapped", "tokens"),
    Pair("torch_normed", "torch_folded", "image 32"),
    Pair("torch_loose", "paddle_loose", "image 32"),
    Pair("torch_lstm", "paddle_lstm", "tokens"),
    Pair("torch_gru", "keras_gru", "tokens"),
    Pair("torch_flattened", "keras_flattened", "image 32"),
    Pair("keras_folded", "torch_normed", "image 32"),
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    pairs = [SMALL, LARGER, NEW_HEAD, *IN_FILES]
    return Bench(tmp_path_factory.mktemp("bench"), pairs, flow_cases.MODELS)


def both_models(bench, pair):
    return {name: own for name, own in bench.flags(pair).items() if name.endswith("_model")}


def test_a_learnt_file_converts_a_larger_model_with_no_framework(bench, tmp_path, request):
    words = [f"--{name.replace('_', '-')}={own}" for name, own in both_models(bench, SMALL).items()]
    file = tmp_path / "learnt.yaml"
    assert main(["mappings", "learn", bench.source(SMALL), *words, "-o", str(file)]) == 0
    assert "blocks.{i}.qkv.weight" in file.read_text() and "blocks.1." not in file.read_text()
    request.getfixturevalue("no_frameworks")
    with pytest.raises(weightferry.MappingError, match="--set heads=VALUE"):
        weightferry.convert(bench.source(LARGER), bench.output(LARGER), mapping=file)
    weightferry.convert(bench.source(LARGER), bench.output(LARGER), mapping=file, set={"heads": 6})
    request.getfixturevalue("monkeypatch").undo()
    assert bench.agree([LARGER]) == [True]


def test_each_kind_of_link_is_kept_by_a_learnt_file(bench, tmp_path):
    for pair in IN_FILES:
        report = weightferry.learn_mapping(bench.source(pair), **bench.flags(pair))
        (file := tmp_path / f"{pair}.yaml").write_text(report.mapping)
        weightferry.convert(bench.source(pair), bench.output(pair), mapping=file, force=True)
    assert dict(zip(IN_FILES, bench.agree(IN_FILES))) == dict.fromkeys(IN_FILES, True)


def test_a_learnt_plan_can_be_saved_and_used_without_the_both_models(bench, tmp_path):
    bench.convert(SMALL, save_plan=tmp_path / "plan.json")
    bench.output(SMALL).unlink()
    weightferry.convert(bench.source(SMALL), bench.output(SMALL), plan=tmp_path / "plan.json")
    assert bench.agree([SMALL]) == [True]


def test_verify_learns_the_mapping_too_and_still_sees_a_fault(bench, tmp_path):
    bench.convert(SWAPPED)
    source, output = bench.source(SWAPPED), bench.output(SWAPPED)
    assert_forward_parity(weightferry.verify(source, output, **both_models(bench, SWAPPED)))
    arrays = dict(weightferry.load(output))
    arrays["blocks.1.out.weight"] = arrays["blocks.1.out.weight"].T
    weightferry.save(arrays, tmp_path / "wrong.pt")
    assert not weightferry.verify(source, tmp_path / "wrong.pt", **both_models(bench, SWAPPED))
    assert not weightferry.verify(source, source, **both_models(bench, SWAPPED))


def test_with_verify_a_difference_is_a_failed_check(bench, tmp_path):
    pair = Pair("torch_apart", "torch_other_epsilon", "tokens")
    with pytest.raises(weightferry.ParityError, match="another epsilon") as failure:
        weightferry.convert(
            bench.source(pair), tmp_path / "out.pt", verify=True, **both_models(bench, pair)
        )
    assert failure.value.report["verification"]["ok"] is False
    assert not list(tmp_path.iterdir())


def test_a_difference_within_ones_own_tolerance_is_only_warned_of(bench):
    pair = Pair("torch_apart", "torch_near_epsilon", "tokens")
    with pytest.raises(weightferry.MappingError, match="another epsilon"):
        bench.convert(pair)
    [warning] = bench.convert(pair, rtol=0.01, atol=0.01).warnings
    assert "another epsilon" in warning and "within the tolerance" in warning


def test_a_new_head_needs_a_flag(bench):
    with pytest.raises(weightferry.MappingError, match=r"--reinit 'head\*'"):
        bench.convert(NEW_HEAD)
    source = weightferry.load(bench.source(NEW_HEAD))
    bench.convert(NEW_HEAD, reinit="head*")
    fresh = dict(weightferry.load(bench.output(NEW_HEAD)))
    assert (fresh["body.weight"] == source["body.weight"]).all()
    assert not np.isin(fresh["head.weight"], source["head.weight"]).any()
    bench.convert(NEW_HEAD, resize="head*")
    longer = weightferry.load(bench.output(NEW_HEAD))["head.weight"]
    assert longer.shape == (7, 8) and (longer[:3] == source["head.weight"]).all()


def test_a_longer_vocabulary_keeps_the_sources_rows(bench):
    pair = Pair("torch_apart", "torch_more_tokens", "tokens")
    bench.convert(pair, resize=["tokens*", "head*"])
    source, output = weightferry.load(bench.source(pair)), weightferry.load(bench.output(pair))
    assert len(output["tokens.weight"]) == len(output["head.weight"]) == 120
    assert all((output[name][: len(values)] == values).all() for name, values in source.items())


def test_a_template_alone_prints_the_command_that_proves_it(tmp_path, capsys):
    source, template = EXAMPLES / "shapes.pt", EXAMPLES / "shapes_fresh.pdparams"
    report = weightferry.convert(source, tmp_path / "out put.pdparams", like=template)
    command = str(report).partition("To prove it: ")[2].splitlines()[0]
    for function in ("in_torch", "ported"):
        command = command.replace("FILE.py:FUNCTION", f"{EXAMPLES}/shapes_model.py:{function}", 1)
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["level"] == "forward"


def test_a_file_that_implies_no_framework_gets_that_of_its_model(tmp_path):
    ours, theirs = (f"{EXAMPLES}/shapes_model.py:{name}" for name in ("in_torch", "ported"))
    source, there, back = EXAMPLES / "shapes.pt", tmp_path / "there.npz", tmp_path / "back.pt"
    with pytest.raises(weightferry.UsageError, match="is written in paddle"):
        weightferry.convert(source, back, source_model=ours, target_model=theirs)
    weightferry.convert(source, there, source_model=ours, target_model=theirs)
    arrays, wanted = dict(np.load(there)), weightferry.load(source)
    assert (arrays["hidden.weight"] == wanted["11.weight"].T).all()
    np.savez(there, **{name: own for name, own in arrays.items() if own.dtype == "f4"})
    weightferry.convert(there, back, source_model=theirs, target_model=ours)
    assert (weightferry.load(back)["11.weight"] == wanted["11.weight"]).all()


def test_an_object_based_tensorflow_checkpoint_is_ported_and_verified(bench, tmp_path):
    pair = Pair("torch_flattened", "keras_flattened", "image 32")
    source, output = bench.source(pair), tmp_path / "out.ckpt"
    weightferry.convert(source, output, to="tensorflow", **both_models(bench, pair))
    assert any(".ATTRIBUTES" in name for name in weightferry.load(output))
    assert_forward_parity(weightferry.verify(source, output, **both_models(bench, pair)))


def test_a_librarys_models_need_no_file(tmp_path):
    pair = Pair("timm_resnet18", "paddle_resnet18")
    bench = Bench(tmp_path, [pair])
    names = {"source_model": "timm:resnet18", "target_model": "paddle.vision.models:resnet18"}
    with pytest.raises(weightferry.MappingError, match="must build the model that SRC is a save"):
        bench.convert(pair, **names)
    assert bench.convert(pair, **names, model_args="num_classes=10").mapping["method"] == "flow"
    assert bench.agree([pair]) == [True]


def test_a_librarys_models_take_their_sizes_from_the_config(models, tmp_path):
    source = models / "bert.base"
    learnt = weightferry.convert(
        source,
        tmp_path / "learnt.pdparams",
        source_model="transformers:AutoModel",
        target_model="paddlenlp.transformers:BertModel",
    )
    assert learnt.mapping["method"] == "flow"
    assert_forward_parity(weightferry.verify(source, tmp_path / "learnt.pdparams"))


def hub_folder(bench, pair, config, without):
    """The pair's source with a config, as transformers saves one, but for one tensor."""
    tensors, folder = weightferry.load(bench.source(pair)), bench.folder / "hub"
    folder.mkdir()
    kept = {name: tensors[name] for name in tensors if name != without}
    weightferry.save(kept, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("family", "inputs", "more"),
    [
        ("Whisper", "speech and tokens", {"is_encoder_decoder": True}),
        ("CLIP", "tokens and image", {}),
        ("Wav2Vec2", "floats 2 3200", {"conv_stride": [5, 2, 2, 2, 2, 2, 2]}),
    ],
)
def test_a_librarys_config_tells_inputs_of_sound_and_images(tmp_path, family, inputs, more):
    pair = Pair(f"transformers_{family}", f"tf_{family}", inputs)
    bench = Bench(tmp_path, [pair])
    # Published Wav2Vec2 files lack the vector that masks frames in training.
    weightferry.convert(
        hub_folder(bench, pair, CONFIGS[family] | more, without="masked_spec_embed"),
        bench.output(pair),
        source_model=f"transformers:{family}Model",
        target_model=f"transformers:TF{family}Model",
    )
    assert bench.agree([pair]) == [True]


def test_a_librarys_model_may_not_lack_what_it_uses(tmp_path):
    pair = Pair("transformers_Bert", "transformers_Bert", "tokens")
    config = CONFIGS["Bert"] | {"architectures": ["BertForMaskedLM"]}
    folder = hub_folder(Bench(tmp_path, [pair]), pair, config, without="pooler.dense.bias")
    names = dict.fromkeys(["source_model", "target_model"], "transformers:BertModel")
    with pytest.raises(weightferry.MappingError, match=r"(?s)pooler.dense.bias.* names BertForM"):
        weightferry.convert(folder, tmp_path / "out.pt", **names)


def test_a_model_that_asks_a_state_dict_for_its_version_loads_the_output(tmp_path):
    pair = Pair("torchvision_mnasnet0_5", "torchvision_mnasnet0_5")
    bench = Bench(tmp_path, [pair])
    for flags in (bench.flags(pair), {"like": bench.source(pair)}, {}):
        weightferry.convert(bench.source(pair), bench.output(pair), force=True, **flags)
        assert bench.agree([pair]) == [True]


def test_another_epsilon_is_warned_of_though_no_value_shows_it(bench):
    report = bench.convert(SMALL._replace(target="torch_unseen_epsilon"))
    [warning] = report.warnings
    assert "at blocks.0.first: they state another epsilon, 1e-05 against 1.002e-05" in warning
