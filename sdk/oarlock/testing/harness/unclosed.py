"""Stops the controllers of harnesses that their tests did not close.

A finalizer cannot: the garbage collector may call it while a lock is held that stopping needs.
"""

import atexit
import traceback
import weakref

from oarlock.testing.harness.simulation import Simulation

_owners: dict[Simulation, weakref.ref[object]] = {}


def close_after(owner: object, simulation: Simulation) -> None:
    """Close it at the first later call when `owner` is gone, or else when the process ends."""
    for earlier, earlier_owner in list(_owners.items()):
        if earlier_owner() is None:
            _close(earlier)
    _owners[simulation] = weakref.ref(owner)


def _close(simulation: Simulation) -> None:
    if _owners.pop(simulation, None):
        try:
            simulation.close()
        except Exception:  # its test is over, and this one is not at fault
            traceback.print_exc()


@atexit.register
def _close_all() -> None:
    for simulation in list(_owners):
        _close(simulation)
