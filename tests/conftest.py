import pytest
from hypothesis import HealthCheck, settings
from pretend.machine import Machine

from converter.frameworks.environments import FRAMEWORKS
from converter.tensors import kernel

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["fastest", "portable", "numpy"])
def each_kernel(request):
    kernel.select(request.param)
    yield
    kernel.select("fastest")


@pytest.fixture
def no_frameworks(monkeypatch):
    for framework in FRAMEWORKS:
        monkeypatch.setenv(f"WEIGHTFERRY_PYTHON_{framework.upper()}", "no-such-python")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    with Machine(tmp_path, monkeypatch) as own:
        yield own


def pytest_ignore_collect(collection_path, config):
    """The integration tests import their frameworks' tools, which a plain run need not have."""
    return (
        collection_path.name == "integration"
        and config.option.markexpr.startswith("not integration")
    ) or None
