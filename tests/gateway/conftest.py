import pytest


@pytest.fixture
def server(autoclients):
    return autoclients[0]
