"""--write-model, against the real frameworks: what a user gets, and what stops it."""

import io
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.frameworks import printed_lines, run_script, written_by
from support.serving import Server
from support.written_models import (
    COMPILING,
    TARGETS,
    keeping_the_targets,
    saved,
    verify_command,
    written,
)

import weightferry
from converter.codegen import table

pytestmark = pytest.mark.integration
MODELS = Path(__file__).parents[1] / "models/to_write.py"
saves = written_by("torch", MODELS)


def write(saves, name, out, to="paddle", **flags):
    flags = {"source_model": f"{MODELS}:{name}", **flags}
    return weightferry.convert(saves / f"{name}.pt", f"{out}/", to=to, write_model=True, **flags)


def line_of(comment):
    lines = MODELS.read_text().splitlines()
    return f"to_write.py:{next(at for at, line in enumerate(lines, 1) if line.endswith(comment))}"


def run_command(words):
    return subprocess.run(
        [sys.executable, "-m", "converter", *words], capture_output=True, text=True
    )


@pytest.fixture(scope="module", params=TARGETS)
def tagger(request, saves, tmp_path_factory):
    out = tmp_path_factory.mktemp("written") / "it's out"
    return request.param, out, write(saves, "tagger", out, request.param)


@pytest.mark.parametrize("tagger", [to for to in TARGETS if to not in COMPILING], indirect=True)
def test_the_printed_lines_give_a_model_that_runs_and_trains(tagger):
    to, _, report = tagger
    seen = run_script(to, "use_written_tagger.py", to, "\n".join(printed_lines(report)))
    assert seen["nesting"] == ["dict", "tuple", "list"] and seen["shape"] == [1, 17, 12]
    assert seen["is_steady"] and seen["drops_out"] and seen["updates_statistics"]
    assert "outside what was traced" in seen["too_long"] and "length <= 20" in seen["too_long"]
    assert not seen["modules"]
    trained = {name.split(".")[0]: is_trained for name, is_trained in seen["parameters"].items()}
    assert trained["tokens"] and trained["turn"] and not trained["places"]
    assert "head.bias" in seen["parameters"] and "head.weight" not in seen["parameters"]


def test_the_code_reads_like_a_port(tagger):
    code = (file := tagger[1] / "model.py").read_text()
    assert "Tagger" in code.splitlines()[0] and "licence" in code
    assert code.count("class Block(") == 1 and "for layer in self.blocks:" in code
    for command in (["check", "--select", "E,F,B,I"], ["format", "--check"]):
        subprocess.run(
            [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", file], check=True
        )


def test_the_printed_command_passes_the_backward_level(tagger):
    done = run_command([*verify_command(tagger[2]), "--level", "backward"])
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_later_checkpoint_converts_with_the_printed_flags(tagger, saves, tmp_path):
    to, out, report = tagger
    words = verify_command(report)
    flags = words[3 : words.index("--source-model")]
    later = [str(saves / "tagger.pt"), f"{tmp_path}/later/"]
    to = "keras-subclass" if to == "keras" else to  # a folder with the model needs no such word
    assert run_command(["convert", *later, "--to", to, *flags]).returncode == 0
    assert run_command(["diff", str(out), later[1]]).returncode == 0
    assert {path.name for path in out.iterdir()} - {
        path.name for path in Path(later[1]).iterdir()
    } == {"model.py"}


@pytest.mark.parametrize(
    ("middle", "comment", "cause"),
    [("Gate", "the branch", "depends on the values"), ("Spectrum", "the operator", "lacks")],
)
def test_what_cannot_be_written_stops_at_its_line_or_becomes_a_gap(
    saves, tmp_path, middle, comment, cause
):
    out, flags = tmp_path / "out", {"model_args": f"middle={middle}"}
    with pytest.raises(weightferry.MappingError, match=f"{line_of(comment)}: .*{cause}"):
        write(saves, "around", out, **flags)
    assert not out.exists()
    report = write(saves, "around", out, accept="unwritten-code", **flags)
    assert "unproved" in str(report) and "is proved" not in str(report)
    code = (out / "model.py").read_text()
    assert "UNPROVED" in code and line_of(comment) in code and code.count("nn.Linear(") == 2
    done = run_command(verify_command(report))
    assert done.returncode and "NotImplementedError: GAP" in done.stdout + done.stderr


@pytest.mark.parametrize("to", TARGETS)
def test_nested_arguments_and_shared_or_oddly_named_modules(saves, tmp_path, to):
    with keeping_the_targets():
        report = write(saves, "oddities", tmp_path / "out", to)
    assert "model.py is proved" in str(report)
    further = "start=None, halves=True, training=False" if to == "keras" else "start, halves=True"
    assert f"(self, batch, {further})" in (tmp_path / "out/model.py").read_text()


def test_narrow_weights_in_a_wrapper_give_a_model_in_float32(saves, tmp_path):
    flags = {"dtype": "bfloat16", "add_prefix": "module."}
    weightferry.convert(saves / "tagger.pt", tmp_path / "tagger.pt", **flags)
    with keeping_the_targets():
        for to in TARGETS:
            assert "model.py is proved" in str(write(tmp_path, "tagger", tmp_path / to, to))


def test_the_plan_is_saved_for_later_checkpoints(saves, tmp_path):
    with keeping_the_targets():
        write(saves, "segmenter", tmp_path / "out", "keras", save_plan=tmp_path / "plan.json")
    weightferry.convert(saves / "segmenter.pt", f"{tmp_path}/later/", plan=tmp_path / "plan.json")
    assert run_command(["diff", str(tmp_path / "out"), str(tmp_path / "later")]).returncode == 0


def test_the_proof_draws_tokens_that_the_example_lacks(saves, tmp_path):
    with pytest.raises(weightferry.MappingError, match="fails its proof"), keeping_the_targets():
        write(saves, "choosy", tmp_path / "out")


def test_what_the_source_does_only_in_training_gets_a_warning(saves, tmp_path):
    report = write(saves, "around", tmp_path / "out", "oneflow", model_args="middle=Shy")
    assert [text for text in report["warnings"] if line_of("the dropout") in text]


def test_a_length_that_the_trace_fixes_stops(saves, tmp_path):
    with pytest.raises(weightferry.MappingError, match=r"only input \[batch, 5, 4\]"):
        write(saves, "around", tmp_path / "out", model_args="middle=Steps")
    assert not list(tmp_path.iterdir())


def test_a_model_that_is_wrong_only_at_another_length_is_not_written(saves, tmp_path):
    with pytest.raises(weightferry.MappingError, match="fails its proof"):
        write(saves, "around", tmp_path / "out", model_args="middle=Sly")
    assert not list(tmp_path.iterdir())


def test_a_wrong_entry_of_the_table_is_not_written(saves, tmp_path, monkeypatch):
    operators = table.table_for("paddle").operators
    monkeypatch.setitem(operators, "tanh", [operators["tanh"][0]._replace(code="F.sigmoid(x)")])
    with pytest.raises(weightferry.MappingError, match="blocks.1.conv"):
        write(saves, "tagger", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    saved(["transformers/bert"], folder)
    return folder / "transformers/bert"


def test_verify_needs_only_the_target_model_of_a_librarys_class(bert, tmp_path):
    out = tmp_path / "out"
    weightferry.convert(bert, f"{out}/", to="paddle", write_model=True)
    assert {"config.json", "model.py"} <= {path.name for path in out.iterdir()}
    for function in ("load", "build"):
        report = weightferry.verify(bert, out, target_model=f"{out}/model.py:{function}")
        assert report.ok and report.level == "forward", str(report)
    (out / "model.py").write_text("raise SystemExit('it ran')")
    assert "it ran" not in str(weightferry.verify(bert, out))


def test_the_service_writes_a_librarys_class_and_runs_no_uploaded_code(bert, tmp_path):
    files = {path.name: path.read_bytes() for path in bert.iterdir()}
    files["modeling.py"] = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    config = {**json.loads(files["config.json"]), "auto_map": {"AutoModel": "modeling.Model"}}
    with Server(tmp_path) as server:

        def post(files, **fields):
            parts = [("file", part) for part in files.items()]
            fields |= {"to": "oneflow", "write_model": "true"}
            return server.post("/convert", files=parts, data=fields)

        answer = post(files)
        assert answer.status_code == 200, answer.text
        names = zipfile.ZipFile(io.BytesIO(answer.content)).namelist()
        assert any(name.endswith("model.py") for name in names)
        assert post(files, source_model="modeling.py:build").is_client_error
        post({**files, "config.json": json.dumps(config).encode()})
    assert not (tmp_path / "ran").exists()


def test_a_manifest_may_ask_for_it(bert, tmp_path):
    item = {"source": str(bert), "to": "paddle", "write_model": True}
    (manifest := tmp_path / "items.json").write_text(
        json.dumps({"version": 1, "out": "out", "items": [item]})
    )
    done = run_command(["batch", str(manifest)])
    assert done.returncode == 0 and [*tmp_path.glob("out/**/model.py")], done.stdout + done.stderr


def test_another_frameworks_folder_goes_by_way_of_torchs_layout(bert, tmp_path):
    weightferry.convert(bert, f"{tmp_path}/paddle/", to="paddle")
    report = weightferry.convert(
        tmp_path / "paddle", tmp_path / "out", to="oneflow", write_model=True
    )
    assert "model.py is proved" in str(report)


# Each label has its target, and the level that the printed command must then pass. The first have
# experts apart and stacked, names that the library changes, a fused layer that it cuts, a decoder,
# and weight norm. The backward level cannot follow the tensors that a library joins or cuts.
SAMPLE = {
    "transformers/mixtral": ("mindspore", "forward"),
    "transformers/gpt_oss": ("oneflow", "forward"),
    "transformers/vit": ("mindspore", "backward"),
    "transformers/gte": ("paddle", "forward"),
    "transformers/t5": ("oneflow", "backward"),
    "transformers/wav2vec2": ("paddle", "forward"),
    "transformers/qwen2_moe": ("nnx", "forward"),
    "transformers/llama": ("keras", "backward"),
    "transformers/convnext": ("nnx", "backward"),
    "torchvision/mobilenet_v3_small": ("keras", "backward"),
    "torchvision/squeezenet1_1": ("oneflow", "backward"),
    random.Random(0).choice(["timm/lcnetv2", "timm/convnext", "timm/resnet"]): (
        "paddle",
        "backward",
    ),
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    return folder, saved(SAMPLE, folder)


@pytest.mark.parametrize("label", SAMPLE)
def test_a_librarys_model_is_written_and_proved(sample, label):
    (folder, flags), (to, level) = sample, SAMPLE[label]
    with keeping_the_targets():
        cell = written(label, flags[label], to, folder, level, compiles=True)
    assert cell.outcome == "proved", cell.detail
