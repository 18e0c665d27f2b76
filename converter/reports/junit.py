"""JUnit XML, which CI systems show as tests."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from xml.etree import ElementTree

from ..common.lazy import junitparser
from ..common.names import printable


class Case(NamedTuple):
    """One test: a level of a verification, or an item of a batch."""

    group: str
    name: str
    result: str  # passed, failed or skipped
    message: str = ""
    detail: str = ""
    seconds: float | None = None


def junit_xml(suite_name: str, cases: Iterable[Case]) -> str:
    """A document of one suite."""
    suite = junitparser.TestSuite(suite_name)
    suite.add_testcases([_test_case(case) for case in cases])
    document: Any = junitparser.JUnitXml()
    document.add_testsuite(suite)
    root = ElementTree.fromstring(document.tostring())
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _test_case(case: Case) -> Any:
    test = junitparser.TestCase(printable(case.name), printable(case.group), case.seconds)
    if case.result != "passed":
        kind = junitparser.Failure if case.result == "failed" else junitparser.Skipped
        result = kind(printable(case.message))
        result.text = printable(case.detail)
        test.result = [result]
    elif case.message:
        test.system_out = printable(case.message)
    return test
