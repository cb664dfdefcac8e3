import pytest


@pytest.fixture
def bus(installation):
    return installation.add_bus()
