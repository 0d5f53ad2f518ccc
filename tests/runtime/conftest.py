import pytest

pytest.register_assert_rewrite("harness")

from harness import TARGETS, Ferry  # noqa: E402
from harness.runtimes import Runtimes  # noqa: E402


@pytest.fixture(scope="session")
def runtimes():
    servers = Runtimes()
    yield servers
    servers.close()


@pytest.fixture
def ferry(tmp_path, runtimes):
    return Ferry(tmp_path, runtimes)


@pytest.fixture(params=TARGETS)
def target(request):
    """Runs a test once for each format that can be written."""
    return request.param
