"""References with no real framework: the file, the weights level, and each way of passing one."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from pretend.machine import HERE, MODELS
from support.builders import bert, chain, command, converted, saved
from support.faults import FAULTS, swap
from support.frameworks import assert_forward_parity
from support.serving import Server

import converter

pytestmark = pytest.mark.usefixtures("no_frameworks")

STORED = Path(__file__).parents[1] / "data" / "stored"
SOURCE, TARGET = ({name: model} for name, model in MODELS.items())


@pytest.fixture
def recorded(tmp_path, machine, monkeypatch):
    """A reference and a conversion, on a machine that has neither the source nor its framework."""
    machine.has(torch="cpu", paddle="cpu")
    converted(tmp_path, chain())
    converter.record(tmp_path / "source.pt", tmp_path / "ref.wfref", **SOURCE)
    (tmp_path / "source.pt").unlink()
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_TORCH", "no-such-python")
    return tmp_path / "ref.wfref", tmp_path / "out.pdparams"


def test_a_reference_stands_in_for_the_source_and_its_framework(recorded):
    reference, output = recorded
    report = converter.assert_parity(output, reference=reference, **TARGET)
    assert_forward_parity(report)
    source = report.levels["forward"]["source"]
    assert (source["framework"], source["device"]) == ("torch 0.1", "cpu")
    flag = f"--target-model={TARGET['target_model']}"
    for arguments in (["--reference", reference, output], [reference, output]):
        done = command("verify", *arguments, flag)
        assert done.returncode == 0 and "torch 0.1, cpu, recorded" in done.stdout, done.stderr
    assert "--source-model" not in converter.verify(*recorded).levels["forward"]["remedy"]


def test_the_report_lists_what_had_no_influence(recorded):
    report = converter.verify(*recorded, **TARGET)
    influence = report.levels["forward"]["influence"]
    assert (influence["parameters"], influence["influenced"]) == (126, 84)
    assert [own["tensor"] for own in influence["others"]] == ["idle.weight", "idle.bias"]
    assert "66.6% of 126 parameters influenced" in str(report)


def test_a_fault_in_the_weights_and_one_in_the_code_are_located(tmp_path, recorded):
    tensors = dict(converter.load(recorded[1]))
    tensors["second.weight"] = tensors["second.weight"].T.copy()
    report = converter.verify(recorded[0], saved(tmp_path, tensors, "bad.pdparams"), **TARGET)
    found = report.levels["forward"]["first_divergence"]
    assert not report and found["layer"] == "second" and "transposed" in found["cause"]

    report = converter.verify(*recorded, target_model=f"{HERE}/chain.py:with_another_bend")
    assert report.levels["weights"]["status"] == "passed" and not report
    assert report.levels["forward"]["first_divergence"]["layer"] == "second"


def test_a_fault_that_no_input_reaches_is_caught_by_its_hash(tmp_path, recorded):
    tensors = dict(converter.load(recorded[1]))
    tensors["idle.weight"] = tensors["idle.weight"].copy()
    tensors["idle.weight"][2, 3] = np.nextafter(tensors["idle.weight"][2, 3], np.float32(9))
    with pytest.raises(converter.ParityError, match=r"idle\.weight: its hash"):
        converter.assert_parity(recorded[0], saved(tmp_path, tensors, "bad.pdparams"), **TARGET)


def test_recording_again_gives_the_same_bytes_and_replaces_no_other_file(tmp_path, machine):
    machine.has(torch="cpu")
    source, reference = saved(tmp_path, chain()), tmp_path / "ref.wfref"
    converter.record(source, reference, **SOURCE)
    first = reference.read_bytes()
    converter.record(source, reference, force=True, **SOURCE)
    assert reference.read_bytes() == first
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path, force in ((notes, False), (reference, False), (source, True)):
        before = path.read_bytes()
        with pytest.raises((converter.UsageError, converter.OutputError)):
            converter.record(source, path, force=force, **SOURCE)
        assert path.read_bytes() == before


def test_a_source_that_cannot_be_run_leaves_no_reference(tmp_path, machine):
    machine.has(torch="cpu")
    broken = chain() | {"first.bias": np.full(6, np.nan, "f4")}
    for tensors, flags, words in (
        (chain(), {}, "--source-model"),
        (broken, SOURCE, "NaN"),
        (chain() | {"more.weight": np.ones(3, "f4")}, SOURCE, "more.weight"),
    ):
        with pytest.raises(converter.ConverterError, match=words):
            converter.record(saved(tmp_path, tensors), tmp_path / "ref.wfref", **flags)
    assert not (tmp_path / "ref.wfref").exists()


def test_a_conversion_of_another_source_fails_against_it(tmp_path, recorded):
    flags = {"reference": recorded[0], **TARGET}
    assert_forward_parity(converted(tmp_path, chain(), **flags)[0].verification)
    with pytest.raises(converter.ParityError, match="not the tensor that the reference was made"):
        converted(tmp_path, chain(seed=1), **flags)


def test_a_batch_takes_a_folder_of_references(tmp_path, machine, monkeypatch):
    machine.has(torch="cpu", paddle="cpu")
    for number in range(3):
        source = saved(tmp_path, chain(number), f"runs/{number}.pt")
        if number:
            converter.record(source, tmp_path / f"refs/{number}.wfref", **SOURCE)
    monkeypatch.setenv("WEIGHTFERRY_PYTHON_TORCH", "no-such-python")
    report = converter.batch(
        tmp_path / "runs", tmp_path / "out", "paddle", reference=tmp_path / "refs", **TARGET
    )
    assert [item.get("verified") for item in report["items"]] == [None, "forward", "forward"]
    assert "0.wfref: no such file" in str(report) and not (tmp_path / "out/0.pdparams").exists()


def rewritten(path, change):
    """A copy of a reference, after `change` has had its document."""
    with zipfile.ZipFile(path) as archive:
        document, arrays = json.loads(archive.read("reference.json")), archive.read("arrays.bin")
    change(document)
    with zipfile.ZipFile(copy := path.with_name("changed.wfref"), "w") as archive:
        archive.writestr("reference.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)
    return copy


def places(node):
    """Each container in a document, with each of its keys."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from places(node[key])


def test_no_changed_field_gives_a_traceback_or_passes_wrong_weights(tmp_path, recorded):
    tensors = dict(converter.load(recorded[1]))
    swap(tensors, "first", "second")
    wrong, random = saved(tmp_path, tensors, "bad.pdparams"), np.random.default_rng(0)
    values = [None, -1, 10**30, 0.5, "x", [], {}, [[]], {"a": 1}]

    def change(document):
        found = list(places(document))
        node, key = found[random.integers(len(found))]
        node[key] = values[random.integers(len(values))]

    refused = 0
    for _ in range(150):
        try:
            assert not converter.verify(rewritten(recorded[0], change), wrong, **TARGET)
        except converter.ConverterError:
            refused += 1
    assert refused > 75


def test_what_is_no_reference_is_named(tmp_path, recorded):
    reference, output = recorded
    (tmp_path / "cut.wfref").write_bytes(reference.read_bytes()[:-40])
    (tmp_path / "lfs.wfref").write_text("version https://git-lfs.github.com/spec/v1\n")
    for path, words in (
        (tmp_path / "cut.wfref", "cut off"),
        (tmp_path / "none.wfref", "no such file"),
        (output, "not a reference"),
        (tmp_path / "lfs.wfref", "git lfs pull"),
        (rewritten(reference, lambda own: own.update(version=3)), "Upgrade weightferry"),
    ):
        with pytest.raises(converter.SourceError, match=words):
            converter.verify(output, reference=path)
    with pytest.raises(converter.SourceError, match="it is a reference"):
        converter.convert(reference, tmp_path / "out.npz")


# bert-1.wfref is of `builders.bert()`, and was recorded with the real torch.


@pytest.mark.parametrize("name", ["out.pdparams", "out.safetensors", "out.ckpt", "out.msgpack"])
@pytest.mark.parametrize("dtype", [None, "float16"])
def test_a_stored_reference_proves_the_weights_in_any_layout(tmp_path, name, dtype):
    to = {"to": "mindspore"} if name == "out.ckpt" else {}
    converted(tmp_path, bert(), name, dtype=dtype, **to)
    report = converter.verify(STORED / "bert-1.wfref", tmp_path / name, "weights")
    assert report and not report.levels["weights"]["unhashed"], str(report)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named_with_no_source(tmp_path, fault):
    plant, tensor, cause = FAULTS[fault]
    _, tensors = converted(tmp_path, bert())
    plant(tensors)
    cause = cause.replace("one element", "some of its elements")  # a hash cannot count them
    with pytest.raises(converter.ParityError, match=f"{tensor}: .*{cause}"):
        converter.assert_parity(STORED / "bert-1.wfref", saved(tmp_path, tensors, "bad.pdparams"))


def test_the_service_takes_a_reference(tmp_path):
    _, tensors = converted(tmp_path, bert())
    shutil.copy(STORED / "bert-1.wfref", tmp_path)
    FAULTS["q and k swapped"][0](tensors)
    saved(tmp_path, tensors, "bad.pdparams")

    def post(route, **parts):
        files = {part: (name, (tmp_path / name).read_bytes()) for part, name in parts.items()}
        form = {"to": "paddle"} if route == "/convert" else {}
        return server.post(route, files=files, data=form)

    with Server(tmp_path) as server:
        for name, is_right in (("out.pdparams", True), ("bad.pdparams", False)):
            assert (
                post("/verify", reference="bert-1.wfref", converted=name).json()["ok"] is is_right
            )
        assert post("/convert", file="source.pt", reference="bert-1.wfref").status_code == 200
        assert post("/verify", converted="out.pdparams").status_code == 400
