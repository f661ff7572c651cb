import pytest

from oarlock.errors import InvalidInput
from oarlock.host.settings_loader import load_settings
from oarlock_cpu_boost.settings import CpuBoostSettings


@pytest.mark.parametrize(
    ("name", "default"),
    [("REMOVE_LIMITS", False), ("BOOST_ON_RESTART", False), ("VALIDATE_FEATURE_ENABLED", True)],
)
def test_upstream_environment_names_are_aliases(name, default):
    def value(environ):
        return getattr(load_settings(CpuBoostSettings, [], environ), name.lower())

    assert value({}) is default
    assert value({name: str(not default)}) is not default
    assert value({name: str(not default), f"OARLOCK_{name}": str(default)}) is default
    with pytest.raises(InvalidInput, match=name):
        value({name: "perhaps"})
