import pytest

pytest.register_assert_rewrite("harness")

from harness import TARGETS, Ferry  # noqa: E402
from harness.converter import Converter  # noqa: E402
from harness.ferry import Refusal  # noqa: E402
from harness.pytorch import PyTorch  # noqa: E402
from harness.rows import RowCoverage  # noqa: E402
from harness.runtimes import Runtimes  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--rows", action="store_true", help="list the readers' rows that the chosen tests do not reach")
    parser.addoption("--sweep", action="store_true", help="run every case of the kernel sweep, not a seeded part")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # not in one of xdist's workers
        config.pluginmanager.register(RowCoverage())


def has_its_target_in(item, marker):
    target = item.callspec.params.get("target") if hasattr(item, "callspec") else None
    return any(target in mark.args for mark in item.iter_markers(marker))


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not has_its_target_in(item, "not_for")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except Refusal:
        if not has_its_target_in(item, "may_be_refused_by"):
            raise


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


@pytest.fixture(params=[*TARGETS, "mnn", "ncnn"])
def target(request):
    """Runs a test once for each format that can be written."""
    return request.param
