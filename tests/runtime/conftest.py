import pytest

pytest.register_assert_rewrite("harness")

from harness import TARGETS, Ferry  # noqa: E402
from harness.converter import Converter  # noqa: E402
from harness.pytorch import PyTorch  # noqa: E402
from harness.rows import RowCoverage  # noqa: E402
from harness.runtimes import Runtimes  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--rows", action="store_true", help="list the readers' rows that the chosen tests do not reach")
    parser.addoption("--sweep", action="store_true", help="run every case of the kernel sweep, not a seeded part")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # not in one of xdist's workers
        config.pluginmanager.register(RowCoverage())


@pytest.fixture(scope="session")
def runtimes():
    servers = Runtimes()
    yield servers
    servers.close()


@pytest.fixture(scope="session")
def converter():
    server = Converter()
    yield server
    server.close()


@pytest.fixture(scope="session")
def pytorch(tmp_path_factory):
    exporter = PyTorch(tmp_path_factory.mktemp)
    yield exporter
    exporter.close()


@pytest.fixture
def ferry(tmp_path, runtimes, record_property):
    return Ferry(tmp_path, runtimes, record_property)


@pytest.fixture(params=TARGETS)
def target(request):
    """Runs a test once for each format that can be written."""
    return request.param
