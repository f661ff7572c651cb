"""The life of one container: waiting, running, terminated, and round again."""

import hashlib
from typing import Literal

from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.sandbox.nodes.script import COMPLETED, Exit, Script
from oarlock.sandbox.nodes.step import Notice, Step
from oarlock.util.backoff import doubled

Role = Literal["init", "sidecar", "main"]

_LONGEST_BACK_OFF = 300


class Container:
    """Changes `status`, an entry of the pod's status, in place."""

    def __init__(self, pod: Object, spec: Object, role: Role, script: Script, step: Step) -> None:
        self.spec, self.role, self.name = spec, role, spec["name"]
        self._pod, self._script, self._step = pod, script, step
        statuses = "containerStatuses" if role == "main" else "initContainerStatuses"
        known = dig(pod, "status", statuses, default=())
        self.status: Object = next(
            (entry for entry in known if entry["name"] == self.name), {}
        ) or {
            "name": self.name,
            "image": spec["image"],
            "imageID": "",
            "ready": False,
            "started": False,
            "restartCount": 0,
            "lastState": {},
            "state": {"waiting": {"reason": self._creating}},
        }

    @property
    def running(self) -> bool:
        return "running" in self.status["state"]

    @property
    def exit_code(self) -> int | None:
        code: int | None = dig(self.status, "state", "terminated", "exitCode")
        return code

    @property
    def finished(self) -> bool:
        """It has exited, and will not run again."""
        if self.exit_code is None or self.role == "sidecar":
            return False
        policy = self._pod["spec"].get("restartPolicy", "Always")
        if self.exit_code:
            return bool(policy == "Never")
        return self.role == "init" or policy != "Always"

    @property
    def resize_wanted(self) -> bool:
        return self.running and self.status.get("resources", {}) != self.spec.get("resources", {})

    def advance(self) -> None:
        """Make at most one change of state, so that a watcher sees each."""
        if self.running:
            self._run()
        elif self.exit_code is None:
            self._wait()
        elif not self.finished:
            self._restart()

    def resize(self) -> None:
        def amounts(holder: Object, resource: str) -> list[str]:
            return [dig(holder, "resources", side, resource) for side in ("requests", "limits")]

        if any(
            policy["restartPolicy"] == "RestartContainer"
            and amounts(self.spec, policy["resourceName"])
            != amounts(self.status, policy["resourceName"])
            for policy in self.spec.get("resizePolicy", ())
        ):
            self._replace()
        else:
            self._allocate()

    def terminate(self, how: Exit) -> None:
        if not self.running:
            return
        terminated = {
            "exitCode": how.code,
            "reason": how.reason,
            "startedAt": self.status["state"]["running"].get("startedAt"),
            "finishedAt": self._step.timestamp,
            "containerID": self.status.get("containerID", ""),
        }
        if self._script.termination_message and self._chosen:
            terminated["message"] = self._script.termination_message
        self.status.update(state={"terminated": terminated}, started=False)
        self.status["ready"] = self.role == "init" and not how.code
        self._step.mark(f"{self.name} exited")

    @property
    def _creating(self) -> str:
        return "PodInitializing" if self._pod["spec"].get("initContainers") else "ContainerCreating"

    @property
    def _chosen(self) -> bool:
        """Whether the script's faults are meant for this container."""
        return bool(
            self.name == (self._script.container or self._pod["spec"]["containers"][0]["name"])
        )

    @property
    def _looping(self) -> bool:
        return bool(self._script.crash_loop) and self._chosen

    def _run(self) -> None:
        script = self._script
        exits = self._chosen if script.container else self.role == "main"
        if script.crash and self._chosen:
            self._step.crashed = True
            self.terminate(script.crash)
        elif script.crash_loop and self._chosen:
            self.terminate(script.crash_loop)
        elif exits and self._has_run(script.exit_after):
            self.terminate(script.exit_with)
        elif self.role == "init":
            if self._has_run(script.init_done_after):
                self.terminate(COMPLETED)
        elif self.status["image"] != self.spec["image"]:
            self._replace()
        else:
            ready = self._has_run(script.ready_after)
            if self.status["ready"] and not ready:
                self._notify("Unhealthy", "Readiness probe failed: simulated")
            self.status["ready"] = ready

    def _wait(self) -> None:
        script, step = self._script, self._step
        reason = dig(self.status, "state", "waiting", "reason")
        if reason == "CrashLoopBackOff":
            delay = doubled(
                script.back_off, _LONGEST_BACK_OFF, max(0, self.status["restartCount"] - 1)
            )
            exited = dig(self.status, "lastState", "terminated", "finishedAt")
            if not self._keeps_exiting or step.passed(delay, f"{self.name} exited", exited):
                self._start()
        elif script.image_pull and self._chosen:
            self._fail_to_pull(reason)
        elif step.passed(script.start_after, "admitted", self._pod["status"].get("startTime")):
            self._start()

    @property
    def _keeps_exiting(self) -> bool:
        return self._looping or self._script.exit_after < _LONGEST_BACK_OFF

    def _restart(self) -> None:
        """As with a kubelet, the first restart is immediate."""
        self.status["lastState"] = self.status["state"]
        if not (self._keeps_exiting and self.status["restartCount"]):
            self.status["state"] = {"waiting": {"reason": self._creating}}
            self._wait()
            return
        message = f"Back-off restarting failed container {self.name}"
        self.status["state"] = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
        self._notify("BackOff", message)

    def _replace(self) -> None:
        self.terminate(COMPLETED)
        self._restart()

    def _fail_to_pull(self, reason: str) -> None:
        image = self.spec["image"]
        if reason not in ("ErrImagePull", "ImagePullBackOff"):
            message = f'Failed to pull image "{image}": not found'
            self.status["state"] = {"waiting": {"reason": "ErrImagePull", "message": message}}
            self._step.mark(f"{self.name} pulled")
            self._notify("Failed", message)
        elif reason == "ErrImagePull" and self._step.passed(
            self._script.back_off, f"{self.name} pulled"
        ):
            message = f'Back-off pulling image "{image}"'
            self.status["state"] = {"waiting": {"reason": "ImagePullBackOff", "message": message}}
            self._notify("BackOff", message)

    def _start(self) -> None:
        status, script, image = self.status, self._script, self.spec["image"]
        status["restartCount"] += "containerID" in status
        run = f"{self._pod['metadata']['uid']}/{self.name}/{status['restartCount']}"
        self._step.mark(f"{self.name} started")
        doomed = self._chosen and (script.crash or script.crash_loop)
        status.update(
            state={"running": {"startedAt": self._step.timestamp}},
            started=True,
            ready=self.role != "init" and not doomed and not script.ready_after,
            image=image,
            imageID=_image_id(image),
            containerID=f"sandbox://{_digest(run)}",
        )
        self._allocate()

    def _allocate(self) -> None:
        self.status["resources"] = self.spec.get("resources", {})
        if requests := self.status["resources"].get("requests"):
            self.status["allocatedResources"] = requests

    def _has_run(self, seconds: float) -> bool:
        started = self.status["state"]["running"].get("startedAt")
        return self._step.passed(seconds, f"{self.name} started", started)

    def _notify(self, reason: str, message: str) -> None:
        field = "containers" if self.role == "main" else "initContainers"
        self._step.notices.append(Notice(reason, message, f"spec.{field}{{{self.name}}}"))


def _image_id(image: str) -> str:
    name, _, digest = image.partition("@")
    repository = name.rpartition(":")[0] if ":" in name.rpartition("/")[2] else name
    return f"{repository}@{digest or 'sha256:' + _digest(image)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
