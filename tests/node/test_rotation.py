"""The issuer replaces the CA, and the kubelet the tokens, while reconciles run.

No token lasts under ten minutes, so this waits up to eight for the kubelet.
"""

from pathlib import Path

from oarlock.sandbox.readiness import http
from oarlock.testing import eventually
from oarlock.testing.telemetry import Metrics
from tests.node.site import PATIENCE, values
from tests.support import story
from tests.support.security.load import Load, served_certificate

SHORT = {
    "authority-lifetime": "6m",
    "certificate-lifetime": "6m",
    "trust-delay": "1m",
    "check-period": "5s",
}


def credentials(pod):
    volume = "volumes/kubernetes.io~projected/token/token"
    token = Path("/var/lib/kubelet/pods", pod["metadata"]["uid"], volume).read_text()
    return token, served_certificate(f"{pod['status']['podIP']}:7400").issuer


def test_no_reconcile_fails_while_the_ca_and_the_tokens_are_replaced(suite, namespace):
    components = ("gateway", "hpa-marker", "cpu-boost")
    pods = [pod for component in components for pod in suite.pods(component)]
    leader = suite.pod_of("gateway")["status"]["podIP"]
    old, old_authority = [credentials(pod) for pod in pods], suite.authority()

    def failures():
        metrics = Metrics(http.request("GET", f"http://{leader}:8080/metrics").data.decode())
        return metrics.value("controller_runtime_reconcile_errors_total", controller="hpa-marker")

    def all_are_new():
        # Its webhook fails closed, so any lapse in the API server's trust raises here.
        suite.api.create(story.boost(), namespace, dry_run=True)
        if not load.passed(goal) or old_authority in suite.authority():
            return False
        return not any(set(credentials(pod)) & set(was) for pod, was in zip(pods, old, strict=True))

    before = failures(), suite.incarnations(*components)
    with suite.channel("gateway") as channel:
        load, goal = Load(suite.api, namespace, channel, suite.api.token), 1
        with load.running():
            suite.install("oarlock", values(issuer={"settings": SHORT}))
            eventually(all_are_new, 2 * PATIENCE)
            goal = load.rounds + 50
            eventually(lambda: load.passed(goal), PATIENCE)
    assert (failures(), suite.incarnations(*components)) == before
    print(f"{load.rounds} triggered reconciles")
