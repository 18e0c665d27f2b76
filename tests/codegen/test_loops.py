import ast

import pytest

from converter.codegen.loops import with_loops


def rolled(code, lengths):
    statements = with_loops(ast.parse(code).body, lengths)
    return ast.unparse(ast.Module(statements, []))


def result_of(code):
    """Each layer leaves its own mark on the number."""
    layers = [lambda x, y=0, mark=mark: x * 10 + mark + 1000 * y for mark in range(1, 6)]
    names = {"x": 7, "start": 9, "mask": 2, "blocks": layers[:3], "norms": layers[2:]}
    exec(code, names)
    return names["x"]


@pytest.mark.parametrize(
    ("code", "loop"),
    [
        ("x = blocks[0](x); x = blocks[1](x); x = blocks[2](x)", "for layer in blocks:"),
        ("x = blocks[0](start); x = blocks[1](x); x = blocks[2](x)", "x = start\nfor layer in"),
        (
            "x = blocks[0](x); x = blocks[1](x, mask); x = blocks[2](x, mask)",
            "range(1, len(blocks))",
        ),
        ("x = blocks[0](x); x = blocks[1](x); x = blocks[2](x, mask)", "in range(2):"),
        (
            "; ".join(f"y = blocks[{n}](x); x = norms[{n}](y)" for n in range(3)),
            "range(len(blocks))",
        ),
        ("x = blocks[0](start, x); x = blocks[1](x, x); x = blocks[2](x, x)", "range(1, "),
    ],
)
def test_repeated_statements_become_a_loop_that_computes_the_same(code, loop):
    written = rolled(code, {"blocks": 3, "norms": 3})
    assert loop in written
    assert result_of(written) == result_of(code)


def test_layers_that_run_in_another_order_get_no_loop():
    assert "for" not in rolled("x = blocks[2](x); x = blocks[0](x)", {"blocks": 3})
