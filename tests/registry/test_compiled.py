"""The built-in mappings, as the build parses them."""

from pathlib import Path

from converter.registry import compiled, documents


def test_a_compiled_file_is_what_its_yaml_parses_to_and_is_unused_after_an_edit(tmp_path):
    documents.compile_built_in(str(tmp_path))
    paths = list(Path(documents.BUILT_IN).rglob("*.yaml"))
    assert len(paths) == len(list(tmp_path.rglob("*.json"))) > 50
    for path in paths:
        target, text = documents._compiled_path(str(tmp_path), str(path)), path.read_text()
        found, parsed = compiled.read(target, text, str(path)), documents.parse(str(path))
        assert found == parsed and list(map(found.where, found)) == list(map(parsed.where, parsed))
        assert compiled.read(target, f"{text}# edited\n", str(path)) is None
