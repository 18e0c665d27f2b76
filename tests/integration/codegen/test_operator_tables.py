"""Each entry of each operator table computes what torch does, over its arguments."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from support.frameworks import run_script
from support.written_models import (
    COMPILING,
    TARGETS,
    differences_when_compiled,
    keeping_the_targets,
)

import weightferry
from converter.codegen.syntax import Templates
from converter.codegen.table import table_for

pytestmark = pytest.mark.integration
CASES = Path(__file__).parents[1] / "models/operator_cases.py"
# These become subscripts, and the loops over experts need a library's models.
ELSEWHERE = {"slice", "select", "slice_scatter", "select_scatter", "mix_experts"}


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    return [folder / f"{name}.pt" for name in run_script("torch", "save_operator_cases.py", folder)]


@pytest.mark.parametrize("to", TARGETS)
def test_every_entry_is_used_and_agrees_with_torch(groups, to, tmp_path):
    failures = {}
    spy = patch.object(Templates, "filled", autospec=True, side_effect=Templates.filled)
    with keeping_the_targets(), spy as filled:
        for file in groups:
            flags = {"source_model": f"{CASES}:build", "model_args": f"group={file.stem}"}
            try:
                report = weightferry.convert(
                    file, tmp_path / file.stem, to=to, write_model=True, **flags
                )
            except weightferry.ConverterError as error:
                failures[file.stem] = str(error)
                continue
            # A case that fixed a size would leave the others untried at other sizes.
            if "model.py takes x [batch, 4, height, width]" not in str(report):
                failures[file.stem] = str(report).partition("model.py takes")[2][:200]
    assert not failures, "\n".join(map(str, failures.items()))
    used, table = {call.args[1] for call in filled.call_args_list}, table_for(to)
    unused = [
        f"{name}: {entry.code}"
        for name, entries in (*table.operators.items(), *table.layers.items())
        for entry in reachable(entries)
        if entry.code not in used and name not in ELSEWHERE
    ]
    assert not unused, "\n".join(unused)
    if to in COMPILING:
        check_compiled(to, [tmp_path / file.stem for file in groups], tmp_path / "inputs.npz")


def check_compiled(to, folders, inputs):
    """TensorFlow gets a graph whose sizes are all free, and JAX compiles at sizes that are new."""
    random = np.random.default_rng(0)
    x, s = (random.standard_normal(shape, "f4") for shape in ((3, 4, 13, 16), (3, 9, 6)))
    np.savez(inputs, x=x, s=s, i=random.integers(0, 10, (3, 9)))
    for backend in COMPILING[to]:
        by_xla = [own for own in folders if own.name != "masks"]
        chosen = by_xla if backend == "jax" else folders
        found = differences_when_compiled(to, inputs, chosen, backend)
        # A compiler divides by multiplying, which moves a quotient that is a whole number.
        differing = {Path(k).name: own for k, own in found.items() if own and "roundings" not in k}
        assert not differing


def reachable(entries):
    """A target's own entry may hide a common one."""
    for entry in entries:
        if not (entry.code.startswith("x[{tuple") and "contiguous" in entries[0].code):
            yield entry
        if not entry.rule.when:
            break
