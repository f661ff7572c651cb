"""Pauses as a plan sees them: an input can set or lift one."""

from oarlock import pause
from oarlock.keys import CONFIG_MAP, NAMESPACE, Key
from oarlock_gateway.cache.change import Change
from oarlock_gateway.dispatch.keys.pauses import if_paused
from oarlock_gateway.gateway import Gateway
from oarlock_gateway.plan.agenda import Agenda, Job, Wake
from oarlock_gateway.plan.objects.overlay import Overlay


class PlannedPauses:
    def __init__(self, gateway: Gateway, overlay: Overlay) -> None:
        self._overlay = overlay
        self._controllers = sorted(gateway.dispatchers)
        self._switches_key = Key(
            gateway.settings.system_namespace, CONFIG_MAP, pause.CONFIG_MAP_NAME
        )
        self._switches = gateway.pauses.config_map

    def of_controller(self, controller: str) -> str:
        return pause.pause_reason(controller, self._switches, None)

    def of_key(self, job: Job) -> str:
        """Of a kind that is neither cached nor planned, only the service can see the object's."""
        namespace = Key("", NAMESPACE, job.key.namespace)
        entries = [self._overlay.known(key) if key.name else None for key in (namespace, job.key)]
        return pause.pause_reason(job.controller, self._switches, *map(if_paused, entries))

    def wake_for(self, change: Change, wake: Wake, agenda: Agenda) -> None:
        """Wake the keys whose pause the change lifts."""
        old, new = change.old, change.new
        if change.key.kind == NAMESPACE and old and new:
            if old.entry.paused is not None and new.entry.paused is None:
                agenda.wake_all(wake.about(change), namespace=change.key.name)
        elif change.key == self._switches_key:
            paused = list(filter(self.of_controller, self._controllers))
            self._switches = new.object if new else None
            for controller in paused:
                if not self.of_controller(controller):
                    agenda.wake_all(wake.about(change), controller=controller)
