"""From a trace to the files of a written model: `model.py`, and its constants if it has any."""

from __future__ import annotations

import ast
import glob
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..common.errors import RunnerError
from ..common.records import Config
from ..formats.file_names import WRITTEN_CONSTANTS, WRITTEN_MODEL
from ..frameworks.child.traces import Trace, refs_in
from ..tensors.values import Value
from . import syntax
from .assembling import Assembler
from .expressions import Omission, drop_unused_arguments
from .generalising import named_sizes
from .graph import Graph, collapse_layers, pass_lists_whole
from .input_checks import CHECK, check_of, described
from .parts import Parts
from .stored import Stored, stored_tensors
from .subscripts import join_subscripts
from .table import Table
from .targets import TABLES
from .weight_reads import read_weights

_WIDTH = 88  # ruff's own default
_SIZES = [
    "vocab_size", "hidden_size", "d_model", "n_embd", "dim", "intermediate_size", "d_ff",
    "hidden_dim", "ffn_dim", "moe_intermediate_size", "num_labels", "num_classes",
]  # fmt: skip


class Subject(NamedTuple):
    """What a model is written of, besides its trace."""

    title: str  # names the source model
    config: Config
    loaded: Mapping[str, Value]  # the tensors that the traced model was given
    outputs: Mapping[str, Value]  # those that lie beside the written one
    weights_file: str  # "" where the folder itself is what a loader takes


class WrittenModel(NamedTuple):
    """The files by their names, and what they leave for the user to fill."""

    files: dict[str, str]
    omissions: list[Omission]
    layers: set[str]  # the real layers that it calls, and that both models name alike


def written_model(trace: Trace, subject: Subject, table: Table) -> WrittenModel:
    """Write a traced model for one target."""
    stored = stored_tensors(trace.tensors, subject.loaded, subject.outputs)
    graph, parts = Graph(trace), Parts(trace.modules, stored, table)
    collapse_layers(graph, parts, trace.gaps)
    drop_unused_arguments(graph, table)
    read_weights(graph, stored)
    join_subscripts(graph)
    pass_lists_whole(graph)
    labels = {"num_labels": len(subject.config.get("id2label") or ())}
    sizes = named_sizes({**labels, **subject.config}, _SIZES)
    assembler = Assembler(trace, graph, parts, table, sizes)
    classes = assembler.classes()
    held = {piece.name for tensor in stored for piece in tensor.pieces}
    ignored = _as_globs([name for name in subject.outputs if name not in held], held)
    _complete_root(classes[-1], trace, assembler, table, ignored)
    frozen = _frozen(stored)
    settings = {
        "WEIGHTS": f"Path(__file__).with_name({subject.weights_file!r})",
        "TRACED": _long_text(described(trace)),
        **({"FROZEN": repr(tuple(frozen))} if frozen else {}),
        **({} if subject.weights_file else {"WEIGHTS": "Path(__file__).parent"}),
    }
    build = _build_function(table, classes[-1].name, bool(frozen))
    code = [*map(syntax.text_of, classes), check_of(trace), build, table.syntax["load"]]
    code[:0] = _helpers(code, table)
    omissions = list(assembler.expressions.omissions)
    top = "\n".join(f"{name} = {value}" for name, value in settings.items())
    header = _header(subject, table, omissions)
    text = "\n\n".join([header, "\n".join(table.imports), top, *code])
    files = {WRITTEN_MODEL: _formatted(text)}
    names = {own.arguments["name"] for part in parts.root.walk() for own in part.constants.values()}
    if names:
        constants = {name: trace.constants[name] for name in sorted(names)}
        files[WRITTEN_CONSTANTS] = json.dumps(constants, separators=(",", ":"))
    called = (node.arguments["module"] for node in graph.order if node.operator == "layer")
    layers = {path for path in called if parts.home(path) == tuple(path.split("."))}
    return WrittenModel(files, omissions, layers)


def _complete_root(
    root: ast.ClassDef, trace: Trace, assembler: Assembler, table: Table, ignored: list[str]
) -> None:
    """Have the model's own class check its arguments, and list the tensors that it needs not."""
    methods = (own for own in root.body if isinstance(own, ast.FunctionDef))
    forward = next(own for own in methods if own.name == table.syntax["forward"])
    ids = {node.arguments["name"]: node.id for node in trace.nodes if node.operator == "input"}
    inputs = [assembler.inputs[ids[name]] for name in trace.axes]
    checks: list[ast.stmt] = [ast.Expr(ast.Call(syntax.name(CHECK), inputs, []))]
    defaults: list[ast.expr] = []
    for name, value in trace.calls[0].arguments.items():
        if any(refs_in(value)):
            defaults.clear()
            continue
        defaults.append(assembler.expressions.templates.literal(value))
        traced = syntax.text_of(defaults[-1])
        test = f"{name} is not None" if value is None else f"{name} not in [{traced}]"
        text = f"The model was traced with {name}={traced}, and takes no other."
        checks += ast.parse(f"if {test}: raise ValueError({text!r})").body
    forward.body[:0], forward.args.defaults = checks, defaults
    if ignored:
        root.body[:0] = ast.parse(f"ignored_weights = {tuple(ignored)!r}").body


def _build_function(table: Table, model: str, freezes: bool) -> str:
    """Return `build`. The table's has a loop that freezes parameters, which few models need."""
    code = table.syntax["build"].replace("MODEL", model)
    if not freezes:
        code = re.sub(r"    for .*\n( {8}.*\n)+", "", code)
    return re.sub(r"model = (.*)\n +return model\n", r"return \1\n", code)


def _as_globs(names: Iterable[str], held: Collection[str]) -> list[str]:
    """Return few patterns for these names. A module of which nothing is held gets one."""
    globs = []
    for name in names:
        module = name.rpartition(".")[0]
        is_whole = module and not any(own.startswith(f"{module}.") for own in held)
        pattern = f"{glob.escape(module)}.*" if is_whole else glob.escape(name)
        globs.append(re.sub(r"(?<=\.)\d+(?=\.)", "*", pattern))
    return list(dict.fromkeys(globs))


def _frozen(stored: Sequence[Stored]) -> list[str]:
    """Return the shortest prefixes below which every parameter is frozen, each with a dot."""
    pieces = [(own, t.held.is_frozen) for t in stored if t.held.is_parameter for own in t.pieces]
    trained = {own.path[:at] for own, is_frozen in pieces if not is_frozen for at in range(99)}
    prefixes = (
        next(own.path[:at] for at in range(1, 99) if own.path[:at] not in trained)
        for own, is_frozen in pieces
        if is_frozen
    )
    return [f"{'.'.join(prefix)}." for prefix in dict.fromkeys(prefixes)]


def _long_text(text: str) -> str:
    lines = textwrap.wrap(text, _WIDTH - 8, drop_whitespace=False, break_on_hyphens=False)
    return "(" + "\n".join(map(repr, lines)) + ")"


def _names_in(code: Iterable[str]) -> set[str]:
    return syntax.names_in(ast.parse("\n".join(code)))


def _helpers(code: list[str], table: Table) -> list[str]:
    """Return the helpers that the code uses, and those that they use, in the table's order."""
    used: set[str] = set()
    while new := (_names_in(code) & table.helpers.keys()) - used:
        used, code = used | new, [table.helpers[name] for name in new]
    return [definition for name, definition in table.helpers.items() if name in used]


def _header(subject: Subject, table: Table, omissions: list[Omission]) -> str:
    paragraphs = [
        f"{subject.title}, in {table.title}.",
        "weightferry wrote this file from a trace of that model, so that model's licence applies "
        "to the file and to the weights beside it.",
        "build() gives the model with fresh weights. load() gives it with the converted ones, in "
        "evaluation mode.",
    ]
    if omissions:
        paragraphs.append(
            "UNPROVED: each call of gap() raises, until you write what belongs there."
        )
    text = "\n\n".join(textwrap.fill(own, _WIDTH - 3, break_on_hyphens=False) for own in paragraphs)
    escaped = re.sub(r'[\\"]|[^\n -~]', "_", text)  # a name must not end the docstring
    return f'"""{escaped}\n"""'


def _formatted(code: str) -> str:
    """Return the code with only the imports that it uses, and in ruff's usual style."""
    for step in (["check", "--select", "F401,I", "--fix-only"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--isolated", "--no-cache", "-"]
        # In the user's folder, one named after a framework would be sorted as their own package.
        done = subprocess.run(
            command, input=code, capture_output=True, encoding="utf-8", cwd=TABLES
        )
        if done.returncode:
            raise RunnerError(f"ruff cannot format the written model: {done.stderr.strip():.400}")
        code = done.stdout
    return code
