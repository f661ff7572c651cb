from oarlock_gateway.endpoints import replicas_in


def endpoint_slice(*endpoints, family="IPv4", controller="mine"):
    labels = {"oarlock.dev/controller": controller, "kubernetes.io/service-name": "svc"}
    return {
        "metadata": {"namespace": "system", "labels": labels},
        "addressType": family,
        "ports": [{"name": "probes", "port": 1}, {"name": "grpc", "port": 7400}],
        "endpoints": [
            {"addresses": [address], "targetRef": {"uid": uid}, "conditions": {"ready": ready}}
            for address, uid, ready in endpoints
        ],
    }


def test_replicas_are_the_ready_pods_of_each_labelled_service_counted_once():
    slices = [
        endpoint_slice(("2001:db8::1", "a", True), ("2001:db8::3", "c", True), family="IPv6"),
        endpoint_slice(("192.0.2.1", "a", True), ("192.0.2.2", "b", False)),
        endpoint_slice(controller="scaled-to-zero"),
    ]
    assert replicas_in(slices) == {
        "mine": dict.fromkeys(["192.0.2.1:7400", "[2001:db8::3]:7400"], "svc.system.svc"),
        "scaled-to-zero": {},
    }
