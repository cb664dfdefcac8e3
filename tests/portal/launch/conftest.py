import pytest

from tests.support.installation import Installation


@pytest.fixture
def unstarted(tmp_path):
    """An installation that `up` has never run on."""
    installation = Installation(tmp_path)
    yield installation
    installation.stop()
