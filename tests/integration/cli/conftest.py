import pytest

from tests.support.cli.user import User


@pytest.fixture
def user(sandbox):
    return User.of(sandbox)
