"""Nothing that weightferry did not write is ever replaced without --force, and no source at all."""

import hashlib
import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from support.builders import (
    assert_same_tensors,
    bert,
    command,
    external_onnx,
    layer,
    saved,
    tree_of,
    weights,
)

import converter
from converter import ConverterError, OutputError, UsageError
from converter.batches.record import NAME


def model(seed):
    return weights(layer("fc", 3, 2), seed)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_frameworks):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        converter.save(model(seed), f"{name}/model.pt")


def write(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def manifest(*items):
    write("zoo.json", json.dumps(items))
    return "zoo.json"


def statuses(*arguments, **flags):
    return [item["status"] for item in converter.batch(*arguments, jobs=1, **flags)["items"]]


TARGETS = ["safetensors", "hf", "oneflow", "oneflow-snapshot", "tensorflow"]
# What a user, or another tool, may put where some output lies or could lie.
PLACES = [
    "model.safetensors", "model.safetensors.index.json", "model-00001-of-00002.safetensors",
    "model/model.safetensors", "model/model-00001-of-00003.safetensors", "model/config.json",
    "model/tokenizer.json", "model/notes.txt", "model/pickled_data", "model/tensor_0/out",
    "model/tensor_0/notes.txt", "model/tensor_7/out", "model/tensor_7/meta", "model/checkpoint",
    "model/fc.bias/out", "model/model.ckpt.index", "model/model.ckpt.data-00000-of-00002", "report",
]  # fmt: skip


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_without_force_changes_a_byte_that_the_user_owns(seed):
    """The user owns what they wrote or converted by hand, and each batch's outputs of a source."""
    chance = random.Random(seed)
    owners = dict.fromkeys(tree_of("."), "user")
    targets, batches = chance.sample(TARGETS, 2), 0
    for step in range(30):
        before, source, to = tree_of("."), chance.choice("ab"), chance.choice(targets)
        shards = {"max_shard_size": 20} if to in TARGETS[:2] and chance.random() < 0.3 else {}
        action = chance.choices(["batch", "convert", "write", "edit", "clear"], [8, 2, 2, 3, 1])[0]
        actor = source if action == "batch" else "user"
        with suppress(ConverterError):
            if action == "batch":
                report = {"csv": "out/report"} if chance.random() < 0.2 else {}
                batches += converter.batch(source, "out", to, **shards, **report).counts["done"]
            elif action == "convert":
                output = "out/" + converter.output_name("model", to)
                converter.convert(f"{source}/model.pt", output, to, dtype="float64", **shards)
            elif action == "write":
                write(f"out/{chance.choice(PLACES)}", f"step {step}")
            elif action == "edit":
                converter.save(model(10 + step), f"{source}/model.pt", force=True)
            else:
                shutil.rmtree("out/model", ignore_errors=True)
                for path in Path("out").glob("model*"):
                    path.unlink()
        after = tree_of(".")
        for path in {*before, *after}:
            if before.get(path) != after.get(path) and not path.endswith(NAME):
                if path in before and action in ("batch", "convert"):
                    allowed = (actor, "report") if action == "batch" else ()
                    assert owners[path] in allowed, f"step {step}: {action} {source} changed {path}"
                owners[path] = "report" if path == "out/report" and actor != "user" else actor
    assert batches, "a batch that refuses everything would pass too"


@pytest.mark.parametrize("to", TARGETS)
def test_a_batch_replaces_its_own_output_and_no_other_sources(to):
    assert statuses("a", "out", to) == ["done"]
    converter.save(model(5), "a/model.pt", force=True)
    assert statuses("a", "out", to) == ["done"]
    refused = converter.batch("b", "out", to)
    assert not refused and "converted from" in str(refused)
    output = "out/" + converter.output_name("model", to)
    assert sorted(t.tobytes() for t in converter.load(output).values())[0] in (
        model(5)["fc.bias"].tobytes(),
        model(5)["fc.weight"].tobytes(),
        model(5)["fc.weight"].T.tobytes(),
    )
    assert statuses("b", "out", to, force=True) == ["done"]
    assert statuses("b", "out", to) == ["skipped"] and statuses("a", "out", to) == ["failed"]


def test_an_edit_that_keeps_size_and_time_is_still_the_users():
    converter.batch("a", "out", "npz")
    before, data = os.stat("out/model.npz"), Path("out/model.npz").read_bytes()
    Path("out/model.npz").write_bytes(data[::-1])
    os.utime("out/model.npz", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses("a", "out", "npz") == ["failed"]
    assert Path("out/model.npz").read_bytes() == data[::-1]


def test_a_copy_of_the_whole_tree_goes_on_working(tmp_path):
    converter.batch("a", "out", ["npz", "oneflow"])
    for name in ("a", "out"):
        shutil.copytree(name, f"copy/{name}")
    assert statuses("copy/a", "copy/out", ["npz", "oneflow"]) == ["done"] * 2
    assert statuses("copy/a", "copy/out", ["npz", "oneflow"]) == ["skipped"] * 2


@pytest.mark.parametrize(
    "place", ["model-00001-of-00002.safetensors", "model.safetensors.index.json"]
)
def test_foreign_shards_stay(place):
    write(f"out/{place}")
    assert statuses("a", "out", "safetensors") == ["failed"]
    assert sorted(tree_of("out")) == [NAME, place]


def test_a_foreign_oneflow_folder_stays():
    converter.save(model(9), "out/model", "oneflow-snapshot")
    os.unlink("out/model/snapshot_done")
    assert statuses("a", "out", "oneflow") == ["failed"]
    assert_same_tensors(converter.load("out/model"), model(9))


def test_a_failed_forced_run_leaves_no_claim():
    write("out/model.npz")
    assert statuses("a", "out", "npz", force=True, rename="none=other") == ["failed"]
    assert statuses("a", "out", "npz") == ["failed"]
    assert Path("out/model.npz").read_text() == "mine"


@pytest.mark.parametrize(
    "outputs",
    [
        [("o/", "hf"), ("o/model.safetensors", "safetensors")],
        [("o/", "hf"), ("o/config.json", "npz")],
        [("x.ckpt", "tensorflow"), ("x.ckpt.index", "tensorflow")],
        [("x.safetensors", "safetensors"), ("x-00001-of-00002.safetensors", "safetensors")],
        [("o", "oneflow"), ("o/tensor_0/x.npz", "npz")],
        [("x.npz", "npz"), ("x.npz/y.npz", "npz")],
        [("real/x.npz", "npz"), ("link/x.npz", "npz")],
    ],
)
def test_overlapping_outputs_are_refused_before_any_work(outputs):
    os.mkdir("real")
    os.symlink("real", "link")
    items = [
        {"source": f"{source}/model.pt", "destination": destination, "to": to}
        for source, (destination, to) in zip("ab", outputs)
    ]
    path, before = manifest(*items), tree_of(".")
    with pytest.raises(UsageError, match="overlap"):
        converter.batch(path, force=True)
    assert tree_of(".") == before


def test_outputs_may_nest_where_no_name_is_shared():
    items = [("a", "o/"), ("b", "o/second/")]
    path = manifest(*({"source": s, "destination": d, "to": "hf"} for s, d in items))
    assert statuses(path) == ["done"] * 2 and statuses(path) == ["skipped"] * 2


def oddly_sharded(folder, seed):
    converter.save(model(seed), f"{folder}/left.safetensors", force=True)
    places = dict.fromkeys(model(0), "left.safetensors")
    if not Path(folder, "model.safetensors.index.json").exists():
        write(f"{folder}/model.safetensors.index.json", json.dumps({"weight_map": places}))
    return f"{folder}/model.safetensors.index.json"


@pytest.mark.parametrize(
    ("make", "victim"),
    [
        (external_onnx, "s/data.bin"),
        (oddly_sharded, "s/left.safetensors"),
        (lambda folder, seed: os.path.dirname(oddly_sharded(folder, seed)), "s/left.safetensors"),
    ],
)
def test_force_never_reaches_into_another_items_source(make, victim):
    items = [{"source": make("s", 1), "destination": "one.npz"}]
    path, before = manifest(*items, {"source": "a", "destination": victim}), tree_of("s")
    with pytest.raises(UsageError, match="a source is never changed"):
        converter.batch(path, force=True)
    assert tree_of("s") == before


@pytest.mark.parametrize("make", [external_onnx, oddly_sharded])
def test_a_change_to_any_file_that_was_read_is_seen(make):
    assert statuses(make("s", 1), "out", "npz") == ["done"]
    assert statuses(make("s", 7), "out", "npz") == ["done"]
    source = next(iter(Path("s").glob("m*")))
    assert converter.diff(source, next(Path("out").glob("*.npz")))
    assert statuses(source, "out", "npz") == ["skipped"]


def test_a_tokenizer_beside_a_lone_file_is_watched_from_before_it_exists():
    saved(Path("s"), bert(), config={"model_type": "bert", "hidden_size": 8})
    assert statuses("s/source.pt", "out", "hf") == ["done"]
    for text in ("first", "second"):
        write("s/tokenizer.json", text)
        assert statuses("s/source.pt", "out", "hf") == ["done"]
        assert Path("out/source/tokenizer.json").read_text() == text
    os.unlink("s/tokenizer.json")
    assert statuses("s/source.pt", "out", "hf") == ["done"]
    assert not os.path.exists("out/source/tokenizer.json")


def test_a_skipped_item_says_what_a_done_one_does():
    done, skipped = (converter.batch("a", "out", "npz", level="weights")["items"][0] for _ in "12")
    assert (skipped["status"], skipped["verified"]) == ("skipped", "weights")
    assert skipped["mapping"] == done["mapping"] and "same convention" in done["mapping"]


def test_another_models_small_files_go_with_its_weights():
    write("a/tokenizer.json")
    converter.convert("a", "out/", "hf")
    write("out/notes.txt")
    report = converter.convert("b", "out/", "hf", force=True)
    assert sorted(tree_of("out")) == ["model.safetensors", "notes.txt"]
    assert any("tokenizer.json" in warning for warning in report.warnings)


def test_replacing_only_a_folders_weights_warns_of_its_tokenizer():
    write("a/tokenizer.json")
    converter.convert("a", "out/", "hf")
    report = converter.convert("b", "out/model.safetensors", force=True)
    assert report.warnings[0].startswith("tokenizer.json beside the output")


def test_a_tokenizer_laid_out_for_the_output_stays():
    write("out/tokenizer.json")
    converter.convert("b", "out/", "hf", force=True)
    assert sorted(tree_of("out")) == ["model.safetensors", "tokenizer.json"]


def test_a_folders_checkpoint_file_names_the_new_model():
    converter.convert("a", "out/old.ckpt", "tf")
    converter.convert("b", "out/", "tf", force=True)
    assert Path("out/checkpoint").read_text() == 'model_checkpoint_path: "model.ckpt"\n'
    beside = converter.convert("a", "out/third.ckpt", "tf")
    assert "names another checkpoint" in beside.warnings[0]


def test_racing_runs_leave_one_whole_model():
    for name in "ab":
        write(f"{name}/tokenizer.json", name)
    for attempt in range(30):
        with ThreadPoolExecutor(2) as pool:
            runs = [
                pool.submit(converter.convert, n, f"o{attempt}/", "hf", force=True) for n in "ab"
            ]
        assert all(run.result() for run in runs)
        winner = Path(f"o{attempt}/tokenizer.json").read_text()
        assert_same_tensors(converter.load(f"o{attempt}"), model("ab".index(winner)))
    assert not list(Path().rglob(".weightferry*"))


def test_of_racing_runs_without_force_only_one_writes():
    for attempt in range(30):
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(converter.convert, name, f"{attempt}.npz") for name in "ab"]
        errors = [run.exception() for run in runs]
        assert [isinstance(error, OutputError) for error in errors].count(True) == 1
        assert_same_tensors(converter.load(f"{attempt}.npz"), model(errors.index(None)))


REPORTS = [
    ("batch a --out out --to npz", "--csv"),
    ("batch a --out out --to npz", "--junit"),
    *(("verify a b/model.pt", flag) for flag in ("--junit", "--markdown", "--html")),
]


@pytest.mark.parametrize(("words", "flag"), REPORTS)
def test_a_report_replaces_only_an_unedited_report(words, flag):
    def run(path, *more):
        return command(*words.split(), flag, path, *more).returncode

    Path("r").touch()
    assert run("r") < 2 and run("r") < 2
    with open("r", "a") as file:
        file.write("my own remark\n")
    assert run("r") == 2 and "my own remark" in Path("r").read_text()
    assert run("r", "--force") < 2 and "my own remark" not in Path("r").read_text()
    assert run("a/model.pt", "--force") == 2
    assert_same_tensors(converter.load("a/model.pt"), model(0))


def test_a_report_cannot_be_an_output_or_another_report():
    for reports in ({"csv": "out/model.npz"}, {"csv": "r", "junit": "r"}, {"csv": f"out/{NAME}"}):
        with pytest.raises(UsageError, match="overlap"):
            converter.batch("a", "out", "npz", **reports)


def first_release_record():
    """`batch a --out out --to npz`, with the record that version 1 kept."""

    def digest(value):
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]

    def stamp(path):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    write("out/model.npz", "as that release converted it")
    registry = "35de8708778fcfa2eaf5683a3a3c3655"
    line = {
        "output": "model.npz",
        "recipe": digest([registry, [["to", "npz"]], [["model.pt", stamp("a/model.pt")]]]),
        "files": ["model.npz"],
        "stamp": digest([[stamp("out/model.npz")]]),
    }
    write(f"out/{NAME}", f'{{"version": 1}}\n{json.dumps(line)}\n')


def test_a_first_record_still_owns_its_output():
    first_release_record()
    assert statuses("a", "out", "npz") == ["done"] and statuses("a", "out", "npz") == ["skipped"]
    assert sorted(tree_of("out")) == [NAME, "model.npz"]


def test_under_a_first_record_a_changed_source_is_converted_and_the_old_output_kept():
    first_release_record()
    while os.stat("a/model.pt").st_ctime_ns <= os.stat("out/model.npz").st_ctime_ns:
        converter.save(model(4), "a/model.pt", force=True)
    assert statuses("a", "out", "npz") == ["done"]
    assert_same_tensors(converter.load("out/model.npz"), model(4))
    assert Path("out/.weightferry-earlier/model.npz").read_text().startswith("as that release")


def test_a_first_record_gives_no_right_to_what_the_user_put_there():
    first_release_record()
    write("out/model.npz")
    assert statuses("a", "out", "npz") == ["failed"]
    assert Path("out/model.npz").read_text() == "mine"


@pytest.mark.parametrize("flag", ["--junit", "--csv"])
def test_only_a_report_whose_checksum_holds_is_replaced(tmp_path, flag):
    source, report = saved(tmp_path, weights(layer("fc", 2, 3))), tmp_path / "report"
    batch = ["batch", source, "--out", tmp_path / "out", "--to", "paddle", flag, report]
    assert command(*batch).returncode == command(*batch).returncode == 0
    written = report.read_bytes()
    for edited in (written.replace(b"source.pt", b"others.pt"), written[:-30], written + b"\n"):
        report.write_bytes(edited)
        assert command(*batch).returncode == 2 and report.read_bytes() == edited
