"""`helm uninstall`, in the middle of everything."""

import pytest

from oarlock.host.installation import WEBHOOK_KINDS
from oarlock.objects import condition
from oarlock.sandbox.api import ApiError
from oarlock.testing import eventually
from tests.node.site import PATIENCE, WORKLOAD
from tests.support.deploy.chart import RBAC_KINDS, SYSTEM
from tests.support.deploy.leftovers import Leftovers


def test_nothing_is_left_stuck_and_no_data_is_lost(suite, namespace):
    api = suite.api
    leftovers = Leftovers(api, namespace, **WORKLOAD)

    def applied_cpu():
        pod = api.get("Pod", leftovers.POD, namespace)
        assert (condition(pod, "Ready") or {}).get("status") == "True"
        return pod["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"]

    eventually(lambda: applied_cpu() == "200m")
    with pytest.raises(ApiError, match="not-busy"):
        leftovers.evict()

    suite.uninstall("oarlock")

    eventually(lambda: applied_cpu() == "100m")
    assert leftovers.found() == set()
    for kind in (*WEBHOOK_KINDS.values(), *RBAC_KINDS, "Deployment", "Job", "Secret", "ConfigMap"):
        assert not api.list(kind, labels="app.kubernetes.io/name=oarlock")
    claim = api.get("PersistentVolumeClaim", "oarlock-observer", SYSTEM)
    assert "deletionTimestamp" not in claim["metadata"]
    assert (suite.directory / "volume" / "history.db").stat().st_size
    leftovers.evict()
    api.delete("Namespace", namespace)
    eventually(lambda: not api.find("Namespace", namespace), PATIENCE)
