"""What programs and stored files rely on. The pinned surface may grow, but nothing may leave it.

`python tests/test_public_surface.py` writes today's surface into the pin.
"""

import argparse
import inspect
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from support.builders import assert_same_tensors, gpt2, layer, same, saved, weights
from support.serving import Server

import converter
from converter.cli.main import build_parser
from server.app import app

STORED = Path(__file__).parent / "data" / "stored"
PIN = STORED / "surface.txt"
PLAIN = weights(layer("fc", 3, 2))


def python_names():
    for name in converter.__all__:
        yield f"python {name}"
        member = getattr(converter, name)
        if inspect.isclass(member) and issubclass(member, Exception):
            yield from (f"python {name} is a {base.__name__}" for base in member.__mro__[1:-2])
        elif name != "Report" and callable(member):
            for at, own in enumerate(inspect.signature(member).parameters.values()):
                place = f"#{at}" if own.kind == own.POSITIONAL_OR_KEYWORD else own.kind.name.lower()
                yield f"python {name} {own.name} {place}"  # it may gain a default, but not lose one
                if own.default is not own.empty:
                    yield f"python {name} {own.name} {place} = {own.default!r}"


def flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
        else:
            yield from (
                f"{parser.prog} {flag}" for flag in action.option_strings or [action.metavar]
            )


def routes():
    spec = app.openapi()
    for path, methods in spec["paths"].items():
        for method, route in methods.items():
            form = route.get("requestBody", {}).get("content", {}).get("multipart/form-data", {})
            for word in [*route["responses"], *form.get("schema", {}).get("properties", ())]:
                yield f"http {method.upper()} {path} {word}"
    yield from (
        f"json job {name}" for name in spec["components"]["schemas"]["JobView"]["properties"]
    )


def json_fields(folder):
    source, output = saved(folder, PLAIN), folder / "out.pdparams"
    converted, batch = (
        converter.convert(source, output),
        converter.batch(source, folder / "o", "npz"),
    )
    reports = {
        "convert": converted,
        "convert.mapping": converted["mapping"],
        "convert.counts": converted["counts"],
        "convert.tensors": converted["tensors"]["fc.bias"],
        "inspect": converter.inspect(source),
        "diff": converter.diff(source, source),
        "verify": converter.verify(source, output, "weights"),
        "infer": converter.infer_mapping(source, output),
        "batch": batch,
        "batch.items": batch["items"][0],
    }
    return (f"json {name} {key}" for name, report in reports.items() for key in report)


def surface(folder):
    return {*python_names(), *flags(build_parser()), *routes(), *json_fields(folder)}


def test_nothing_has_left_the_surface_and_all_of_it_is_pinned(tmp_path):
    pinned, found = set(PIN.read_text().splitlines()), surface(tmp_path)
    assert pinned - found == set(), "these were released, and must keep working"
    assert found - pinned == set(), "run this file to pin these"


@pytest.mark.parametrize("name", ["rules-1.yaml", "pairs-1.yaml"])
def test_stored_mappings_open(tmp_path, name):
    converter.convert(saved(tmp_path, PLAIN), tmp_path / "out.pdparams", mapping=STORED / name)
    wanted = {"dense.weight": PLAIN["fc.weight"].T, "dense.bias": PLAIN["fc.bias"]}
    assert_same_tensors(converter.load(tmp_path / "out.pdparams"), wanted)


def test_a_stored_file_of_links_opens(tmp_path):
    layers = [layer(f"blocks.0.{name}", 8, 8) for name in ("q", "k", "v", "out")]
    source = weights(layer("head", 3, 8) | layers[0] | layers[1] | layers[2] | layers[3])
    output = tmp_path / "out.pdparams"
    converter.convert(saved(tmp_path, source), output, mapping=STORED / "links-1.yaml")
    first_head = [source[f"blocks.0.{name}.weight"][:4].tolist() for name in "qkv"]
    fused = converter.load(output)["blocks.0.all.weight"].T
    assert fused[:12].reshape(3, 4, 8).tolist() == first_head


def test_stored_plans_open(tmp_path):
    converter.convert(saved(tmp_path, PLAIN), tmp_path / "out", plan=STORED / "plan-1.json")
    wanted = {"dense.weight": PLAIN["fc.weight"].T, "dense.bias": PLAIN["fc.bias"]}
    assert_same_tensors(converter.load(tmp_path / "out"), wanted)

    source, plan = saved(tmp_path, gpt2()), STORED / "plan-1-registry.json"
    converter.convert(source, tmp_path / "gpt/", plan=plan, level="weights")
    found = converter.load(tmp_path / "gpt")["decoder.layers.0.linear1.weight"]
    assert same(found, gpt2()["h.0.mlp.c_fc.weight"])


def test_a_stored_manifest_and_its_record_open(tmp_path):
    saved(tmp_path, PLAIN)
    converter.convert(tmp_path / "source.pt", tmp_path / "source.npz")  # what the record describes
    shutil.copy(STORED / "batch-1.jsonl", tmp_path / ".weightferry-batch.jsonl")
    assert converter.batch(shutil.copy(STORED / "manifest-1.yaml", tmp_path))
    assert_same_tensors(converter.load(tmp_path / "source.npz"), PLAIN)


def test_a_stored_job_runs(tmp_path):
    saved(tmp_path / "data/jobs/kept/file", PLAIN)
    with closing(sqlite3.connect(tmp_path / "data/jobs.sqlite3")) as store:
        store.executescript((STORED / "jobs-1.sql").read_text())
    with Server(tmp_path) as server:
        (tmp_path / "got").write_bytes(server.get(server.ended("/jobs/kept")["result"]).content)
        assert server.get("/jobs").json()["jobs"][0]["command"].endswith("--to npz")
    assert_same_tensors(converter.load(tmp_path / "got"), PLAIN)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = surface(Path(scratch)) | set(PIN.read_text().splitlines())
    PIN.write_text("".join(f"{line}\n" for line in sorted(lines)))
