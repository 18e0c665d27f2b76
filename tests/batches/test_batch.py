import csv
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.builders import (
    SAMPLES,
    assert_same_tensors,
    children_of,
    command,
    layer,
    saved,
    tree_of,
    weights,
)

import converter
from converter import UsageError
from converter.batches import executors
from converter.batches.record import NAME

PLAIN = weights(layer("fc", 3, 2))


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("runs/a.pth", "runs/deep/b.pth"):
        converter.save(PLAIN, name)
    return tmp_path


def statuses(report):
    return {
        os.path.basename(item["destination"].rstrip("/")): item["status"]
        for item in report["items"]
    }


def test_outputs_keep_their_paths_and_a_bad_item_stops_nothing(zoo):
    Path("runs/=cmd.pth").write_text("<html>")
    done = command(
        "batch", "**/*.pth", "--out", "=o", "--to", "paddle", "--junit", "j.xml", "--csv", "r.csv"
    )
    assert (
        done.returncode == 1
        and "2 done, 0 skipped, 1 failed" in done.stdout
        and "HTML web page" in done.stdout
    )
    assert sorted(tree_of("=o")) == [NAME, "runs/a.pdparams", "runs/deep/b.pdparams"]
    assert_same_tensors(
        converter.load("=o/runs/a.pdparams"), {**PLAIN, "fc.weight": PLAIN["fc.weight"].T}
    )
    assert len(ElementTree.parse("j.xml").findall(".//failure")) == 1
    rows = list(csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines()))
    assert [row["destination"][:3] for row in rows] == ["'=o"] * 3


@pytest.mark.parametrize("pattern", ["zoo", "zoo/**/*", "zoo/**"])
def test_the_parts_of_one_save_are_one_item(tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    converter.save(PLAIN, "zoo/flow", "oneflow")
    converter.save(PLAIN, "zoo/old", "oneflow-snapshot")
    converter.save(PLAIN, "zoo/tf/m.ckpt", "tensorflow")
    for name in ("indexed", "bare"):
        converter.save(PLAIN, f"zoo/shards/{name}.safetensors", max_shard_size=10)
    os.unlink("zoo/shards/bare.safetensors.index.json")
    shutil.copytree(SAMPLES / "torch-distributed", "zoo/dcp")
    Path("zoo/notes.txt").write_text("hello")
    report = converter.batch(pattern, "out", "npz")
    assert report and report.counts["done"] == 6, str(report)
    for name in ("flow", "old", "tf/m", "shards/indexed", "shards/bare"):
        assert_same_tensors(converter.load(f"out/{name}.npz"), PLAIN)


def test_two_items_for_one_path_are_refused_before_any_work(zoo):
    converter.save(PLAIN, "runs/a.safetensors")
    with pytest.raises(UsageError, match="from both runs/a.pth and runs/a.safetensors"):
        converter.batch("runs", "out", "paddle")
    assert not os.path.exists("out")


def test_a_dry_run_lists_the_work(zoo):
    report = converter.batch("runs", "out", ["paddle", "oneflow"], dry_run=True)
    assert "out/deep/b-oneflow/" in str(report) and report.counts["planned"] == 4
    assert not os.path.exists("out")


def test_a_second_run_does_only_what_changed(zoo):
    Path("m.yaml").write_text("version: 1\nrules: [{match: fc.weight, transpose: true}]\n")

    def run(**flags):
        return statuses(converter.batch("runs", "out", "paddle", mapping="m.yaml", jobs=1, **flags))

    assert set(run().values()) == {"done"} and set(run().values()) == {"skipped"}
    before = os.stat("runs/a.pth")
    converter.save(weights(layer("fc", 3, 2), seed=5), "runs/a.pth", force=True)
    os.utime("runs/a.pth", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == {"a.pdparams": "done", "b.pdparams": "skipped"}
    os.unlink("out/deep/b.pdparams")
    assert run() == {"a.pdparams": "skipped", "b.pdparams": "done"}
    Path("m.yaml").write_text("version: 1\nrules: [{match: fc.weight, keep: true}]\n")
    assert set(run().values()) == {"done"}
    assert set(run(dtype="float16").values()) == {"done"}


def test_a_file_that_the_batch_did_not_write_needs_force(zoo):
    os.mkdir("out")
    Path("out/a.npz").write_text("mine")
    for _ in range(2):
        assert statuses(converter.batch("runs", "out", "npz"))["a.npz"] == "failed"
    assert Path("out/a.npz").read_text() == "mine"
    assert converter.batch("runs", "out", "npz", force=True)


@pytest.mark.parametrize("out", ["runs", "runs/converted"])
def test_outputs_among_the_sources_are_not_items(zoo, out):
    assert converter.batch("runs", out, "npz").counts["done"] == 2
    assert converter.batch("runs", out, "npz").counts == {"done": 0, "skipped": 2, "failed": 0}


YAML = """\
version: 1
out: .
defaults: {dtype: float16}
items:
  - {source: runs/a.pth, to: [npz, paddle]}
  - source: runs/deep/b.pth
    drop: ['*.bias']
    targets: [{destination: b.npz}]
"""
JSON_ITEMS = [
    {"src": "runs/a.pth", "targets": ["npz", "pd"]},
    {"source": "runs/deep/b.pth", "dst": "b.npz", "drop": "*.bias"},
]
CLEAN = """\
source,to,destination,drop,dtype
defaults,,,,float16
runs/a.pth,npz|paddle,,,
runs/deep/b.pth,,b.npz,*.bias,
"""
EXCEL = """\
\ufeffModel zoo, March;;

 Source ;TO;Destination;Drop;DType;
runs\\a.pth;"npz, paddle";;;float16;
;;;;;
runs/deep/b.pth;;b.npz;*.bias;float16
"""
MANIFESTS = {
    "zoo.yaml": YAML,
    "zoo.json": json.dumps({"dtype": "float16", "items": JSON_ITEMS}, indent="\t"),
    "clean.csv": CLEAN,
    "excel.csv": EXCEL.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests_read_alike_with_paths_relative_to_them(zoo, monkeypatch, name):
    Path(name).write_bytes(MANIFESTS[name].encode())
    monkeypatch.chdir("/")
    assert converter.batch(zoo / name).counts["done"] == 3
    half = {key: value.astype("f2") for key, value in PLAIN.items()}
    assert_same_tensors(converter.load(zoo / "runs/a.npz"), half)
    assert converter.load(zoo / "runs/a.pdparams")["fc.weight"].shape == (2, 3)
    assert_same_tensors(converter.load(zoo / "b.npz"), {"fc.weight": half["fc.weight"]})


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            "m.yaml",
            "items:\n  - source: a\n    dtpye: half\n",
            r"m.yaml:3: the field 'dtpye' is unknown.\nDid you mean 'dtype'",
        ),
        (
            "m.csv",
            "source,Strip Prefx\na,b\n",
            "m.csv:1: .*'Strip Prefx'.*\nDid you mean 'strip_prefix'",
        ),
        ("m.csv", "sorce,to\na,b\n", "'sorce' is unknown"),
        ("m.csv", "source,to\na,npz,more\n", "m.csv:2: 'more' stands in a column that has no name"),
        ("m.json", '[{"source": "a", "to": "padle"}]', "item 1: 'padle' is not a format"),
        ("m.yaml", "version: 2\nitems: [a]\n", "version 2 is unknown"),
        ("m.yaml", "", "lists no items"),
        ("m.json", "5", "fields with their values"),
    ],
)
def test_a_wrong_manifest_says_what_and_where(zoo, name, content, words):
    Path(name).write_text(content)
    with pytest.raises(UsageError, match=words):
        converter.batch(name)


def large_zoo(folder, count=10):
    for number in range(count):
        saved(
            folder,
            weights(layer("a", 700, 600) | layer("b", 9, 9), number),
            f"runs/{number % 3}/{number}.pt",
        )
    return [
        sys.executable,
        "-m",
        "converter",
        "batch",
        folder / "runs",
        "--to",
        "paddle,oneflow,tf,hf",
        "--jobs",
        "2",
        "--out",
    ]


def test_after_kills_at_random_moments_the_bytes_are_the_same_and_nothing_is_left(tmp_path):
    argv, chance = large_zoo(tmp_path, 6), random.Random(0)
    started = time.monotonic()
    subprocess.run([*argv, tmp_path / "calm"], check=True, capture_output=True)
    seconds, wanted = time.monotonic() - started, tree_of(tmp_path / "calm")
    for attempt in range(10):
        out = tmp_path / f"out{attempt}"
        for _ in range(2):
            with subprocess.Popen(
                [*argv, out], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as run:
                time.sleep(chance.uniform(0.1, 1) * seconds)
                for pid in [*(children_of(run.pid) if attempt % 2 else ()), run.pid]:
                    os.kill(pid, signal.SIGKILL)
        subprocess.run([*argv, out], check=True, capture_output=True)
        assert {**tree_of(out), NAME: b""} == {**wanted, NAME: b""}
        assert not list(out.rglob(".weightferry-partial*"))
        shutil.rmtree(out)


def test_a_worker_that_dies_is_replaced(tmp_path):
    with subprocess.Popen(
        [*large_zoo(tmp_path), tmp_path / "out"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as run:
        while run.poll() is None and not list(tmp_path.glob("out/*/*.pdparams")):
            time.sleep(0.005)
        os.kill(children_of(run.pid)[0], signal.SIGKILL)
        assert "40 done, 0 skipped, 0 failed" in run.communicate()[0]
    assert not list(tmp_path.rglob(".weightferry-partial*"))


def test_each_worker_starts_one_runner_on_a_gpu_of_its_own(zoo, monkeypatch):
    for number in range(4):
        converter.save(PLAIN, f"runs/{number}.pth")
    python = zoo / "python"
    python.write_text(
        f'#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES" >> {zoo}/starts\nexec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_NUMPY", str(python))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    assert executors.gpus() == ["5", "7"]
    report = converter.batch("runs", "out", "npz", verify=True, jobs=2)
    assert [item["verified"] for item in report["items"]] == ["load"] * 6
    assert sorted(Path("starts").read_text().split()) == ["5", "7"]


def test_a_worker_has_limits_and_outlives_them(tmp_path):
    source = saved(tmp_path, PLAIN)
    with converter.Worker() as worker:
        with pytest.raises(converter.LimitError, match="more than 0.001 s"):
            worker.run("inspect", source, seconds=0.001)
        with pytest.raises(converter.SourceError, match="no such file"):
            worker.run("inspect", tmp_path / "none")
        assert "fc.weight" in str(worker.run("inspect", source))


def test_the_command_verifies_as_far_as_it_can_and_shares_its_record_with_the_function(zoo):
    done = command("batch", "runs", "--out", "out", "--to", "npz", "--verify", "--json")
    assert [item["verified"] for item in json.loads(done.stdout)["items"]] == ["load"] * 2
    assert converter.batch("runs/**/*.pth", "out", "npz", verify=True).counts["skipped"] == 2


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_manifest_opens_in_each_encoding_and_a_guess_is_named(zoo, encoding):
    Path("m.csv").write_bytes("source,destination\nruns/a.pth,größe.npz\n".encode(encoding))
    report = converter.batch("m.csv")
    assert report and os.path.exists("größe.npz")
    assert ["1252" in warning for warning in report.warnings] == [True] * (encoding == "cp1252")


def test_a_row_that_starts_with_a_hash_is_an_item_or_an_announced_comment(zoo):
    converter.save(PLAIN, "#2.pth")
    Path("m.csv").write_text("# by us\nsource,to\n#2.pth,npz\n#runs/a.pth,npz\n")
    report = converter.batch("m.csv")
    assert statuses(report) == {"#2.npz": "done"}
    assert report.warnings == [
        "m.csv:4: '#runs/a.pth, npz' names no file, and is taken for a comment."
    ]


def test_a_column_of_the_users_own_is_warned_of(zoo):
    Path("m.csv").write_text("#,source,to,Owner\n#1,runs/a.pth,npz,Ada\n")
    report = converter.batch("m.csv")
    assert statuses(report) == {"a.npz": "done"} and "'Owner' is unknown" in report.warnings[1]


def test_no_file_with_a_suffix_of_weights_is_left_out_unannounced(zoo):
    for name in ("two\nlines.pth", "optimizer.pt", ".hidden.pt"):
        converter.save(PLAIN, f"runs/{name}")
    report = converter.batch("runs", "out", "npz")
    assert statuses(report)["two\nlines.npz"] == "done"
    assert "runs/.hidden.pt, runs/optimizer.pt" in report.notes[0]


def test_a_batch_converts_anew_once_any_shard_of_a_set_has_changed(tmp_path):
    for value in (1, 2):
        saved(tmp_path / "in", {"b": np.full(value, 1.0)}, "m-00002-of-00002.safetensors")
        if value == 1:
            saved(tmp_path / "in", {"a": np.ones(2)}, "m-00001-of-00002.safetensors")
        assert converter.batch([tmp_path / "in"], tmp_path / "out", "npz")
        assert len(converter.load(next((tmp_path / "out").rglob("*.npz")))["b"]) == value


def test_shards_at_an_outputs_place_need_force_and_then_go(zoo):
    shards = [f"out/a-0000{n}-of-00002.safetensors" for n in (1, 2)]
    theirs = [*shards, "out/a.safetensors.index.json"]
    Path("out").mkdir()
    for name in (*theirs, "out/ab-00001-of-00002.safetensors"):
        Path(name).write_text("theirs")
    report = converter.batch("runs/a.pth", out="out", to="safetensors")
    assert "already exists" in report["items"][0]["reason"] and all(map(os.path.exists, theirs))
    assert converter.batch("runs/a.pth", out="out", to="safetensors", force=True)
    assert sorted(os.listdir("out")) == [NAME, "a.safetensors", "ab-00001-of-00002.safetensors"]


def test_a_stage_that_serves_many_outputs_mixes_none_up_and_goes_at_the_end(zoo):
    models = {f"{n}": weights(layer(f"fc{n}", 3, 2)) for n in range(6)}
    for name, tensors in models.items():
        converter.save(tensors, f"many/{name}.pth")
    data = Path("many/3.pth").read_bytes()
    values = models.pop("3")["fc3.weight"].tobytes()
    Path("many/3.pth").write_bytes(data.replace(values, values[::-1]))  # fails as it is written
    for force in (False, True):
        report = converter.batch("many", out="out", to="safetensors", jobs=1, force=force)
        assert report["counts"]["failed"] == 1
        assert sorted(os.listdir("out")) == [NAME, *(f"{name}.safetensors" for name in models)]
    for name, tensors in models.items():
        assert_same_tensors(converter.load(f"out/{name}.safetensors"), tensors)


def test_the_next_run_removes_an_empty_stage_beside_finished_outputs(zoo):
    converter.batch("runs", out="out", to="paddle")
    Path("out/deep/.weightferry-partial-0123").mkdir()
    Path("out/deep/.weightferry-partial-turn").touch()
    assert converter.batch("runs", out="out", to="paddle")["counts"]["skipped"] == 2
    assert os.listdir("out/deep") == ["b.pdparams"]
