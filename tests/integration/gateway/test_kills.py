"""A controller whose replicas are killed after each write."""

import os

import pytest

from oarlock.testing import eventually
from tests.support.faults.killer import killable
from tests.support.puppet.widgets import PUPPET, Widgets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("replicas", [1, 2])
def test_each_write_is_its_writers_last_and_every_key_converges(sandbox_factory, replicas):
    sandbox = sandbox_factory(**PUPPET, replicas={"puppet": replicas}, tracing=False)
    widgets = Widgets(sandbox)
    names = [f"w{number}" for number in range(8)]
    with killable(sandbox, "puppet") as killer:
        with killer.after_each_write() as deaths:
            for done, name in enumerate(names, 1):
                widgets.converge(name, create=name)
                eventually(lambda done=done: len(deaths) == 2 * done)
        widgets.converge("spared")
        assert [death.write.split()[0] for death in deaths] == ["POST", "PATCH"] * len(names)
        for death in deaths:
            with pytest.raises(ProcessLookupError):
                os.kill(death.pid, 0)
    widgets.converge("afterwards")
