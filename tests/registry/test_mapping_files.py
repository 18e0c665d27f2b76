"""Users' own mappings, and `mappings check`."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from support.builders import assert_same_tensors, command, converted, layer, saved, weights

import converter
from converter.planning import mapping_lint
from converter.registry import documents

SOURCE = weights(
    {"table.weight": (3, 3), "blocks.10.proj.weight": (3, 3), "cache": (2, 2), **layer("fc", 2, 3)}
)
RULES = """\
version: 1
rules:
  - match: blocks.{i}.proj.weight
    rename: layers.{i}.dense.weight
    transpose: true
  - match: table.*
    keep: true
  - match: cache
    drop: rebuilt at start
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_of_rules_reads_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "rules.yaml").write_bytes(RULES.replace("\n", newline).encode(encoding))
    report, out = converted(tmp_path, SOURCE, mapping=tmp_path / "rules.yaml")
    assert report.dropped == {"cache": "rebuilt at start"}
    wanted = {
        "table.weight": SOURCE["table.weight"],
        "fc.weight": SOURCE["fc.weight"].T,
        "fc.bias": SOURCE["fc.bias"],
    }
    assert_same_tensors(out, wanted | {"layers.10.dense.weight": SOURCE["blocks.10.proj.weight"].T})


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (
            "transpose",
            "tranpose",
            r"rules.yaml:5: 'tranpose' is unknown.\nDid you mean 'transpose'",
        ),
        ("keep: true", "keep: maybe", r"rules.yaml:7: .*boolean"),
        ("layers.{i}", "layers.{j}", r"rules.yaml:4: .*no value for \{j\}"),
        ("table.*", "*.table", r"rules.yaml:6: it is not valid YAML"),
        ("transpose: true", "as: a b -> a", r"rules.yaml:5: .*cannot be inverted"),
        ("keep: true", "match: x", r"rules.yaml:7: 'match' stands here twice"),
        ("version: 1", "version: 2", r"rules.yaml:1: version 2 is unknown"),
    ],
)
def test_a_mistake_is_given_with_its_file_and_line(tmp_path, old, new, error):
    (tmp_path / "rules.yaml").write_text(RULES.replace(old, new))
    with pytest.raises(converter.MappingError, match=error):
        converted(tmp_path, SOURCE, mapping=tmp_path / "rules.yaml")


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("{match: table.weight, keep: true}", "never matches"),
        ("{match: absent, keep: true}", "never matches a tensor"),
        ("{match: 'fc.*', rename: fc}", "cannot be inverted"),
        ("{match: fc.weight, rename: table.weight}", "would be written as 'table.weight'"),
    ],
)
def test_check_finds_faulty_rules(tmp_path, rule, problem):
    (tmp_path / "rules.yaml").write_text(f"{RULES}  - {rule}\n")
    done = command("mappings", "check", "rules.yaml", saved(tmp_path, SOURCE), cwd=tmp_path)
    assert done.returncode == 1 and problem in done.stdout


def test_a_file_of_rules_is_found_by_its_name(tmp_path, monkeypatch):
    (tmp_path / "ours.yaml").write_text(RULES)
    monkeypatch.setenv("WEIGHTFERRY_MAPPINGS", str(tmp_path))
    assert "layers.10.dense.weight" in converted(tmp_path, SOURCE, mapping="ours")[1]


def test_the_built_in_mappings_pass_their_check_and_the_schema():
    assert mapping_lint.check(None, None).problems == []
    for path in Path(documents.BUILT_IN).glob("*/[!_]*.yaml"):
        jsonschema.validate(
            json.loads(json.dumps(yaml.safe_load(path.read_text()))), documents.schema()
        )


@pytest.fixture
def documented(tmp_path):
    """The files that docs/adding-a-model.md tells its reader to write."""
    page = (Path(__file__).parents[2] / "docs/adding-a-model.md").read_text()
    for name, text in re.findall(r"```yaml\n# my-mappings/(\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(text)
    return tmp_path / "mine"


def test_the_documented_model_is_added_with_no_python(tmp_path, documented, monkeypatch):
    monkeypatch.setenv("WEIGHTFERRY_MAPPINGS", str(documented))
    source = weights(
        {
            "embed.weight": (6, 4),
            **layer("blocks.0.qkv", 12, 4),
            **layer("blocks.0.norm", 4),
            "head.weight": (4, 4),
        }
    )
    report, out = converted(tmp_path, source)
    assert report.mapping["architecture"] == "tagger"
    assert out["layers.0.k.weight"].tolist() == source["blocks.0.qkv.weight"][4:8].T.tolist()
    converter.convert(tmp_path / "out.pdparams", tmp_path / "back.pt")
    assert_same_tensors(converter.load(tmp_path / "back.pt"), source)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("layers.{i}.k", "layers.{i}.q", r"paddle.yaml:\d: it collides with .*paddle.yaml:\d"),
        ("layers.{i}.k", "layers.k", r"paddle.yaml:\d: .*cannot be inverted"),
        ("block.{i}.key", "block.{i}.kye", r"paddle.yaml:\d: .*no module"),
        ("  output: classifier\n", "", "'output' has no name"),
    ],
)
def test_check_finds_faulty_layouts(documented, old, new, problem):
    path = documented / "tagger/paddle.yaml"
    path.write_text(path.read_text().replace(old, new))
    assert re.search(problem, "\n".join(mapping_lint.check(str(path.parent), None).problems))
