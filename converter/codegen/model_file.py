"""From a trace to the files of a written model: `model.py`, and its constants if it has any."""

from __future__ import annotations

import ast
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..common.errors import RunnerError
from ..common.records import Config
from ..formats.file_names import WRITTEN_CONSTANTS, WRITTEN_MODEL, WRITTEN_MODELS_MARK
from ..frameworks.child.traces import Module, Trace, refs_in
from ..tensors.operations import ReorderPixels
from ..tensors.values import Value
from . import syntax
from .assembling import Assembler
from .axis_order import put_channels_last
from .expressions import Omission, drop_unused_arguments
from .generalising import named_sizes
from .graph import Graph, cast_sizes, collapse_layers, pass_lists_whole
from .images import flattened_images, image_inputs
from .input_checks import check_of, described
from .parts import Parts
from .passing import pass_down
from .root_class import RootClass
from .stored import Spelling, Stored, stored_tensors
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
    spelled: Spelling = str


class WrittenModel(NamedTuple):
    """The files by their names, and what they leave for the user to fill."""

    files: dict[str, str]
    omissions: list[Omission]
    layers: set[str]  # the real layers that it calls, and that both models name alike
    sized_by_values: list[str]  # the places at which a shape depends on a tensor's values


def written_model(trace: Trace, subject: Subject, table: Table) -> WrittenModel:
    """Write a traced model for one target."""
    stored = stored_tensors(trace.tensors, subject.loaded, subject.outputs, subject.spelled)
    parts = Parts(_with_ranks(trace), stored, table, subject.spelled)
    images = image_inputs(trace.nodes) if table.has_channels_last else set()
    graph = _graph_to_write(trace, parts, stored, table, images)
    labels = {"num_labels": len(subject.config.get("id2label") or ())}
    sizes = named_sizes({**labels, **subject.config}, _SIZES)
    assembler = Assembler(trace, graph, parts, table, sizes)
    classes = assembler.classes()
    image_names = [graph.by_id[own].arguments["name"] for own in sorted(images)]
    root = RootClass(classes[-1], trace, table, image_names)
    root.check_arguments(assembler.inputs)
    root.declare(stored, subject.outputs)
    pass_down(classes, table)
    build = table.syntax["build"].replace("MODEL", classes[-1].name)
    check = check_of(trace, image_names, table.syntax)
    code = [*map(syntax.text_of, classes), check, build, table.syntax["load"]]
    code[:0] = _helpers(code, table)
    settings = {
        "WEIGHTS": f"Path(__file__).with_name({subject.weights_file!r})",
        "TRACED": _long_text(described(trace)),
        **({} if subject.weights_file else {"WEIGHTS": "Path(__file__).parent"}),
    }
    if "input" in table.syntax:
        settings |= {"INPUTS": root.described_inputs(), "IMAGES": repr(tuple(image_names))}
    omissions = list(assembler.expressions.omissions)
    top = "\n".join(f"{name} = {value}" for name, value in settings.items())
    header = _header(subject, table, omissions, image_names)
    text = "\n\n".join([header, "\n".join(table.imports), top, *code])
    files = {WRITTEN_MODEL: _formatted(text)}
    names = {own.arguments["name"] for part in parts.root.walk() for own in part.constants.values()}
    if names:
        constants = {name: trace.constants[name] for name in sorted(names)}
        files[WRITTEN_CONSTANTS] = json.dumps(constants, separators=(",", ":"))
    called = (node.arguments["module"] for node in graph.order if node.operator == "layer")
    layers = {own for own in called if parts.home(own) == (*map(subject.spelled, own.split(".")),)}
    sized = (own.place for own in graph.order if re.search(r"\bu\d", str(own.shape)))
    return WrittenModel(files, omissions, layers, [*dict.fromkeys(sized)])


def _with_ranks(trace: Trace) -> dict[str, Module]:
    """Return the modules with the setting `rank`: of their first input, if that is always one."""
    ranks: dict[str, set[int]] = {}
    for call in trace.calls:
        first = next(refs_in(call.arguments), None)
        ranks.setdefault(call.module, set()).add(len(trace.nodes[first.id].shape) if first else 0)
    modules = {}
    for path, module in trace.modules.items():
        rank = min(ranks[path]) if len(ranks.get(path, ())) == 1 else 0
        is_a_layer = module.layer and not module.has_own_forward
        modules[path] = (
            replace(module, settings={**module.settings, "rank": rank}) if is_a_layer else module
        )
    return modules


def _graph_to_write(
    trace: Trace, parts: Parts, stored: Sequence[Stored], table: Table, images: Collection[int]
) -> Graph:
    """Return the trace's nodes as the target will compute them."""
    graph = Graph(trace)
    collapse_layers(graph, parts, trace.gaps)
    drop_unused_arguments(graph, table)
    read_weights(graph, stored)
    if table.has_channels_last:
        by_pixel = {
            image.node
            for image in flattened_images(trace)
            if any(piece.has(ReorderPixels) for piece in stored[image.weight].pieces)
        }
        put_channels_last(graph, parts, images, by_pixel)
    if "size_as_tensor" in table.operators:
        cast_sizes(graph)
    join_subscripts(graph)
    pass_lists_whole(graph)
    return graph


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


def _header(
    subject: Subject, table: Table, omissions: list[Omission], images: Sequence[str]
) -> str:
    paragraphs = [
        f"{subject.title}, in {table.title}.",
        f"{WRITTEN_MODELS_MARK} from a trace of that model, so that model's licence applies "
        "to the file and to the weights beside it.",
        "build() gives the model with fresh weights. load() gives it with the converted ones, in "
        "evaluation mode.",
    ]
    if images:
        paragraphs.append(
            f"Inside, channels come last. With channels_last=True, {' and '.join(images)} and the "
            "images among the results are so too. By default they are as the source has them."
        )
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
