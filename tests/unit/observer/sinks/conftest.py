import pytest

from tests.support.observer.sending import Sender


@pytest.fixture
def sender(history, tmp_path):
    return Sender(history, tmp_path)
