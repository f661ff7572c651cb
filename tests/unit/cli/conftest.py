import pytest


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(autouse=True)
def no_sandbox_in_the_environment(monkeypatch):
    for name in ("OARLOCK_GATEWAY", "OARLOCK_SANDBOX", "OARLOCK_SYSTEM_NAMESPACE"):
        monkeypatch.delenv(name, raising=False)
