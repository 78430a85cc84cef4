import pytest
from engine import Engine


@pytest.fixture(scope="module")
def engine():
    with Engine() as running:
        yield running
