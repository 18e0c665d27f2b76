"""What import-linter cannot see of the code's layout."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.builders import command

import converter
import weightferry
from converter.cli.main import build_parser
from converter.frameworks.environments import FRAMEWORKS
from converter.options import TASKS

CHECKOUT = Path(__file__).parents[1]
# Not special cases: a key of the hub's configs, and an example in a message.
MENTIONS = re.compile(r"\(torch_\)\?dtype|-F to=paddle")


def words_of(path):
    """The names and strings of a module's code, without its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if node not in docstrings:
            yield from (own for _, own in ast.iter_fields(node) if isinstance(own, str))


def test_only_its_own_folder_and_the_formats_name_a_framework():
    homes = [
        CHECKOUT / "converter/formats",
        *(CHECKOUT / "converter/frameworks" / f for f in FRAMEWORKS),
    ]
    named = re.compile("|".join([*FRAMEWORKS, "keras"]), re.IGNORECASE)
    modules = [*(CHECKOUT / "converter").rglob("*.py"), *(CHECKOUT / "server").rglob("*.py")]
    assert len(modules) > 200
    found = [
        f"{path}: {word}"
        for path in modules
        if not any(path.is_relative_to(home) for home in homes)
        for word in words_of(path)
        if named.search(MENTIONS.sub("", word))
    ]
    assert found == []


def test_only_one_module_knows_the_system():
    known = {"common/system.py", "frameworks/child/start.py"}  # the second can import none of ours
    named = re.compile(
        r"fcntl|resource|killpg|preadv?|pwrite|posix_fallocate|SIG(KILL|HUP)|pass_fds|O_BINARY"
        r"|start_new_session|sched_getaffinity|win32|nt"
    )
    found = {
        path.relative_to(CHECKOUT / "converter").as_posix()
        for path in (CHECKOUT / "converter").rglob("*.py")
        if any(map(named.fullmatch, words_of(path)))
    }
    assert found == known


def test_each_folder_of_tests_is_named_for_a_package():
    packages = {path.parent.name for path in (CHECKOUT / "converter").glob("*/__init__.py")}
    folders = {path.parent.name for path in (CHECKOUT / "tests").rglob("test_*.py")}
    assert folders - packages == {"tests", "service"}


def test_both_imports_give_the_same_objects():

    assert dir(weightferry) == sorted(converter.__all__)
    for name in converter.__all__:
        assert getattr(weightferry, name) is getattr(converter, name)


def test_a_users_own_converter_py_is_named_as_the_cause(tmp_path):
    (tmp_path / "converter.py").write_text("import weightferry\nweightferry.load")
    done = subprocess.run(
        [sys.executable, tmp_path / "converter.py"], capture_output=True, text=True
    )
    assert "converter.py hides weightferry's own package" in done.stderr


def test_the_help_groups_the_flags_by_task():
    text = command("convert", "--help").stdout
    places = [text.index(f"\n{title}:\n") for title in TASKS.values()]
    assert places == sorted(places)
    assert "--save-plan" in text.partition(TASKS["plan"])[2].partition(TASKS["check"])[0]


def test_each_help_ends_with_examples_that_parse():
    commands = next(a for a in build_parser()._actions if a.metavar == "COMMAND").choices
    for parser in (build_parser(), *commands.values()):
        examples = parser.format_help().rpartition("\nexamples:\n")[2].splitlines()
        assert examples and all(line.startswith(f"  {parser.prog} ") for line in examples)
        for line in examples:
            assert "run" in build_parser().parse_args(shlex.split(line)[1:])
