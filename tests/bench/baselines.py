"""Starting what Oarlock is compared with."""

from pathlib import Path

from tests.bench.load import CONCURRENCY
from tests.bench.programs.labeller import Labeller
from tests.bench.run import Run

_RULES = [
    {
        "apiGroups": ["", "apps", "autoscaling"],
        "resources": ["namespaces", "pods", "deployments", "horizontalpodautoscalers"],
        "verbs": ["list", "watch", "patch"],
    }
]


class Baselines:
    """They use a ServiceAccount, so that the API server authorises and audits them as Oarlock."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._server = run.sandbox.api.server
        self._authority = str(run.sandbox.cluster.control_plane.pki / "ca.crt")
        self._token = run.sandbox.token("baseline", rules=_RULES)

    def labeller(self) -> Labeller:
        return Labeller(self._server, self._authority, self._token, CONCURRENCY)

    def start_kopf(self, job: str, namespace: str, count: int) -> None:
        token_file = Path(self._authority).with_name("baseline.token")
        token_file.write_text(self._token)
        access = (self._server, self._authority, token_file)
        self._run.start_program("kopf", "kopf_operator", job, *access, namespace, count)
