import ast

import pytest

from converter.codegen.table import table_for
from converter.codegen.targets import targets
from converter.frameworks.child.operator_rules import Rule


def test_an_entry_that_ignores_a_stated_argument_does_not_apply():
    rule, values = Rule(["x", "other"], ""), {"x": 1, "other": 2, "alpha": 3}
    assert rule.applies(values, ["x", "other"])
    assert not rule.applies(values, ["x", "other", "alpha"])
    assert not rule.applies({"x": 1}, ["x"])


@pytest.mark.parametrize("target", targets())
def test_each_helper_defines_its_name_and_says_what_it_does(target):
    for name, code in table_for(target).helpers.items():
        [definition] = ast.parse(code).body
        assert definition.name == name and ast.get_docstring(definition)
        texts = [line for line in code.splitlines() if line.strip().startswith('"""')]
        assert max(map(len, texts)) <= 88, name  # the formatter does not wrap these
