import pytest

from tests.integration.cli.helpers import User


@pytest.fixture
def user(sandbox):
    return User.of(sandbox)
