"""Who may call what. The sandbox and the real node both inherit these tests."""

import base64
import json
import re
import secrets
import time

import msgspec
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from oarlock.sandbox.manifests import grant, service_account
from oarlock.testing import eventually
from oarlock_transition_rule.model.ledger import Entry, Ledger
from tests.support.deploy.chart import SYSTEM
from tests.support.security import rpcs
from tests.support.transition_rule import builders as transitions
from tests.support.transition_rule.space import Space

DENIED = "PERMISSION_DENIED"
_DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment"}
_READ_ALL = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]
_USE = [
    {"apiGroups": ["oarlock.dev"], "resources": ["controllers"], "verbs": ["inspect", "trigger"]}
]

FOR_PEOPLE = [name for name, rpc in rpcs.table("").items() if rpc.verb in ("inspect", "trigger")]
every_rpc = pytest.mark.parametrize("name", FOR_PEOPLE)


class Tenants:
    """Two namespaces in a running Oarlock, and users with various rights."""

    def __init__(self, cluster, dial, container):
        """`dial(component)` gives a TLS channel."""
        self._cluster, self._api, self._dial = cluster, cluster.api, dial
        self._container = container
        self._node = self._api.list("Node")[0]["metadata"]["name"]
        self.own, self.other = (f"{word}-{secrets.token_hex(3)}" for word in ("own", "other"))
        for namespace in (self.own, self.other):
            self._populate(namespace, container)
        viewer = cluster.token("oarlock-viewer", SYSTEM, ["oarlock"])
        self.tokens = {
            "none": "",
            "garbage": "not-a-token",
            "expired": self._expiring(viewer, -3600),
            "unexpired": self._expiring(viewer, 3600),
            "other audience": cluster.token("oarlock-operator", SYSTEM, ["vault"]),
            "viewer": viewer,
            "operator": cluster.token("oarlock-operator", SYSTEM, ["oarlock"]),
            "admin": self._api.token,
            "stranger": self._user("stranger"),
            "reader": self._user("reader", (_READ_ALL, "")),
            "confined": self._user("confined", (_READ_ALL + _USE, self.own)),
            "getter": self._user(
                "getter", ([_READ_ALL[0] | {"verbs": ["get"]}], self.own), (_USE, "")
            ),
            "pods only": self._user(
                "pods-only", ([_READ_ALL[0] | {"resources": ["pods"]}, *_USE], self.own)
            ),
            "deployments only": self._user(
                "deployments-only",
                ([_READ_ALL[0] | {"resources": ["deployments", "nodes"]}, *_USE], self.own),
            ),
            "nodes only": self._user(
                "nodes-only", ([_READ_ALL[0] | {"resources": ["nodes"]}, *_USE], "")
            ),
            "nosy": self._user("nosy", (_READ_ALL, self.own), (_USE, "")),
            **{
                f"nosy about {resource}": self._user(
                    f"nosy-about-{resource}",
                    ([_READ_ALL[0] | {"resources": [resource]}], self.own),
                    (_USE, ""),
                )
                for resource in ("pods", "podtransitionrules")
            },
            "from before policies": self._user(
                "before-policies",
                ([_READ_ALL[0] | {"resources": ["pods", "podtransitionrules"]}, *_USE], self.own),
            ),
        }
        for name in ("GatewayService/Overview", "ObserverService/Timeline"):
            eventually(lambda name=name: self.other in self.ask("admin", name, self.other).text)
        eventually(lambda: "Unserved" in self.ask("admin", "GatewayService/Overview").text)

    def ask(self, user, name, namespace=None, **changes):
        request = rpcs.table(self.own if namespace is None else namespace, self._node)[name].request
        channel = self._dial(rpcs.SERVERS[name.partition("/")[0]])
        return rpcs.call(channel, name, request | changes, self.tokens[user])

    def create_idle_deployment(self, name):
        labels = {"app": name}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [self._container]}}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
        self._api.create({**_DEPLOYMENT, "metadata": {"name": name}, "spec": spec}, self.own)

    def write_to_a_deployment(self):
        """Have hpa-marker label one that has no pods, and return its name."""
        name = "labelled"
        self.create_idle_deployment(name)
        autoscaler = {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {"scaleTargetRef": {**_DEPLOYMENT, "name": name}, "maxReplicas": 2},
        }
        self._api.create(autoscaler, self.own)
        return name

    def hold_a_pod_for_an_hour(self, namespace):
        """Until the gateway shows that the rule set `holder` has held the pod `held` that long."""
        space, now = Space(self._cluster, namespace), int(time.time())
        pod = space.create(transitions.pod("held") | {"spec": {"containers": [self._container]}})
        space.create(transitions.rule_set(transitions.label_check(), name="holder"))
        entry = Entry(pod["metadata"]["uid"], since=now - 3600, requests={"drain": now + 3600})

        def is_shown():
            """The entry is dropped if the service has not seen its pod yet."""
            space.write_ledger(msgspec.json.encode(Ledger(entries=[entry])).decode(), "holder")
            return f"{namespace}/Pod/held" in self.ask("admin", "GatewayService/Overview").text

        eventually(is_shown)

    def add_pod_under_a_policy(self, name):
        space, labels = Space(self._cluster, self.own), {"under": name}
        pod = transitions.pod(name) | {"spec": {"containers": [self._container]}}
        pod["metadata"]["labels"] = labels
        space.create(pod)
        space.create(transitions.policy(name=name, guard="None", selector={"matchLabels": labels}))

    def _populate(self, namespace, container):
        self._cluster.create_namespace(namespace)
        if namespace == self.other:  # so that Overview names its keys
            paused = {"metadata": {"annotations": {"oarlock.dev/paused": "private"}}}
            self._api.patch("Namespace", namespace, "", paused)
        metadata, spec = {"name": rpcs.POD}, {"containers": [container]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        self._api.create(pod, namespace)
        for version, kind in (("apps/v1", "Deployment"), ("example.com/v1", "Unserved")):
            target = {"apiVersion": version, "kind": kind, "name": rpcs.POD}
            autoscaler = {
                "apiVersion": "autoscaling/v2",
                "kind": "HorizontalPodAutoscaler",
                "metadata": {"name": kind.lower()},
                "spec": {"scaleTargetRef": target, "maxReplicas": 2},
            }
            self._api.create(autoscaler, namespace)

    def _user(self, name, *grants):
        self._api.apply(service_account(name, self.own))
        for number, (rules, scope) in enumerate(grants):
            role = f"{self.own}-{name}-{number}"
            self._cluster.apply_all(grant(role, rules, name, self.own, scope))
        return self._cluster.token(name, self.own)

    def _expiring(self, token, seconds):
        """The API server issues nothing under ten minutes, so sign with this cluster's own key."""
        header, body, _ = token.split(".")
        expiry = int(time.time()) + seconds
        claims = json.loads(base64.urlsafe_b64decode(body + "=="))
        claims |= {"exp": expiry, "iat": expiry - 7200, "nbf": expiry - 7200}
        signed = f"{header}.{_encoded(json.dumps(claims).encode())}"
        pem = (self._cluster.control_plane.pki / "service-accounts.key").read_bytes()
        key = serialization.load_pem_private_key(pem, None)
        halves = utils.decode_dss_signature(key.sign(signed.encode(), ec.ECDSA(hashes.SHA256())))
        return f"{signed}.{_encoded(b''.join(half.to_bytes(32) for half in halves))}"


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class AccessContract:
    """Needs the fixture `tenants`."""

    @every_rpc
    def test_each_caller_gets_its_code(self, tenants, name):
        views = rpcs.table("")[name].verb == "inspect"
        expected = {
            **dict.fromkeys(("none", "garbage", "expired", "other audience"), "UNAUTHENTICATED"),
            **dict.fromkeys(("stranger", "reader"), DENIED),
            **dict.fromkeys(("viewer", "unexpired"), "OK" if views else DENIED),
            **dict.fromkeys(("operator", "admin", "nosy"), "OK"),
        }
        answers = {user: tenants.ask(user, name) for user in expected}
        assert {user: answer.code for user, answer in answers.items()} == expected, answers

    @every_rpc
    def test_a_confined_user_works_in_its_own_namespace_only(self, tenants, name):
        about_everything = not rpcs.table(tenants.own)[name].request
        assert tenants.ask("confined", name).code == (DENIED if about_everything else "OK")
        for namespace in (tenants.other, ""):
            assert tenants.ask("confined", name, namespace).code == DENIED

    @every_rpc
    def test_no_answer_shows_what_the_caller_may_not_list(self, tenants, name):
        for namespace in (tenants.own, ""):
            assert tenants.other not in tenants.ask("nosy", name, namespace).text
        code, text = tenants.ask("nosy", name, tenants.other)
        if name == "GatewayService/Read":
            assert "ANSWER_STATE_FORBIDDEN" in text
        elif rpcs.table(tenants.other)[name].request:
            assert code == DENIED
        assert code == DENIED or tenants.other not in text

    def test_a_key_of_a_kind_that_is_not_served_is_private_too(self, tenants):
        def inspect(namespace):
            key = f"{namespace}/Unserved.example.com/{rpcs.POD}"
            return tenants.ask("nosy", "GatewayService/Inspect", key=key).code

        assert (inspect(tenants.own), inspect(tenants.other)) == ("OK", DENIED)

    def test_one_allowed_query_does_not_carry_another(self, tenants):
        queries = [{"kind": "Pod", "namespace": each} for each in (tenants.own, tenants.other)]
        assert tenants.ask("confined", "GatewayService/Read", queries=queries).code == DENIED

    def test_get_allows_a_read_by_name_and_no_more(self, tenants):
        def read(user, **query):
            text = tenants.ask(user, "GatewayService/Read", queries=[{"kind": "Pod", **query}]).text
            return "forbidden" if "ANSWER_STATE_FORBIDDEN" in text else rpcs.POD in text

        for user in ("getter", "nosy"):
            assert read(user, namespace=tenants.own, name=rpcs.POD) is True
            assert read(user, namespace=tenants.other, name=rpcs.POD) == "forbidden"
            assert read(user, name=rpcs.POD) == "forbidden"
        assert read("getter", namespace=tenants.own) == "forbidden"

    def test_a_viewer_reads_no_secret(self, tenants):
        queries = [{"kind": "Secret", "namespace": SYSTEM}]
        answer = tenants.ask("viewer", "GatewayService/Read", queries=queries)
        assert "ANSWER_STATE_FORBIDDEN" in answer.text
        assert tenants.ask("viewer", "GatewayService/Watch", SYSTEM, kind="Secret").code == DENIED

    def test_a_viewer_cannot_preview(self, tenants):
        assert tenants.ask("viewer", "GatewayService/Trigger", dry_run=True).code == DENIED

    @pytest.mark.parametrize(("user", "cause"), [("operator", "dispatch"), ("admin", "audience")])
    def test_only_a_gateway_dispatches(self, tenants, user, cause):
        answer = tenants.ask(user, "ControllerService/Reconcile", dispatch={"run_id": "a.1"})
        assert answer.code == DENIED
        assert cause in answer.text

    @pytest.mark.parametrize("name", ["DispatchService/Stream", "JournalService/FollowJournal"])
    def test_only_a_gateway_opens_a_stream(self, tenants, name):
        expected = {
            **dict.fromkeys(("none", "garbage", "expired", "other audience"), "UNAUTHENTICATED"),
            **dict.fromkeys(("stranger", "viewer", "confined", "operator", "admin"), DENIED),
        }
        codes = {user: tenants.ask(user, name).code for user in expected}
        assert codes == expected

    def test_the_feed_of_writes_needs_a_right_of_its_own(self, tenants):
        expected = {
            "none": "UNAUTHENTICATED",
            **dict.fromkeys(("stranger", "viewer", "confined", "operator", "nosy"), DENIED),
            "admin": "OK",
        }
        codes = {user: tenants.ask(user, "GatewayService/FollowWrites").code for user in expected}
        assert codes == expected

    def test_changes_are_shown_by_the_right_to_list_their_kind(self, tenants):
        def kinds(user, namespace, **request):
            request = {"source": "change", "page_size": 1000} | request
            code, text = tenants.ask(user, "ObserverService/Query", namespace, **request)
            found = re.findall(r'object {\s+api_version: "\S*"\s+kind: "(\w+)"', text)
            return set(found) if code == "OK" else code

        tenants.create_idle_deployment("changed")
        everything = {"Deployment", "ReplicaSet", "HorizontalPodAutoscaler"}
        eventually(lambda: kinds("confined", tenants.own) == everything)
        assert kinds("deployments only", tenants.own) == {"Deployment"}
        assert kinds("deployments only", tenants.own, source="", include=["change"]) == {
            "Deployment"
        }
        assert kinds("pods only", tenants.own) == set()
        assert kinds("pods only", tenants.own, source="", include=["change"]) == {"Pod"}
        assert kinds("deployments only", tenants.own, source="") == DENIED
        for namespace in (tenants.other, ""):
            assert kinds("deployments only", namespace) == kinds("nosy", namespace) == DENIED
        assert kinds("nodes only", "", source="", include=["change"]) == {"Node"}

    def test_the_observer_gets_the_services_writes(self, tenants):
        def writes(user, namespace):
            return tenants.ask(user, "ObserverService/Query", namespace, source="write")

        deployment = tenants.write_to_a_deployment()
        eventually(lambda: deployment in writes("confined", tenants.own).text)
        assert deployment not in writes("pods only", tenants.own).text

    @pytest.mark.slow
    def test_what_needs_attention_is_shown_by_the_right_to_list_both_its_kinds(self, tenants):
        """The item is about a pod, and comes from the reconcile of a rule set."""

        def shown(user, name, **request):
            code, text = tenants.ask(user, f"GatewayService/{name}", **request)
            assert code == "OK", text
            namespaces = re.findall(r'attention {\s+object: "([^/]+)/Pod/held"', text)
            if name == "Overview":
                counts = re.findall(r"attention_count: (\d+)", text)
                assert sum(map(int, counts)) == len(namespaces)
            return set(namespaces)

        for namespace in (tenants.own, tenants.other):
            tenants.hold_a_pod_for_an_hour(namespace)
        assert shown("nosy", "Overview") == {tenants.own}
        assert shown("nosy", "Overview", attention_namespace=tenants.other) == set()
        for user in ("nosy about pods", "nosy about podtransitionrules", "nodes only"):
            assert shown(user, "Overview") == set()

        key = {"controller": "transition-rule", "key": f"{tenants.own}/holder"}
        for name in ("Inspect", "Trigger"):
            assert shown("nosy", name, **key) == {tenants.own}
            assert shown("nosy about podtransitionrules", name, **key) == set()

    def test_the_right_on_policies_is_needed_only_for_a_pod_that_one_selects(self, tenants):
        tenants.add_pod_under_a_policy("governed")
        for name in ("TransitionService/Check", "TransitionService/RequestTransition"):
            assert tenants.ask("from before policies", name).code == "OK"
            code, text = tenants.ask("from before policies", name, pod="governed")
            assert (code, "may not list DisruptionPolicy" in text) == (DENIED, True)
            assert 'kind: "DisruptionPolicy"' in tenants.ask("confined", name, pod="governed").text
        release = "TransitionService/ReleaseTransition"
        assert tenants.ask("from before policies", release).code == DENIED
        assert tenants.ask("confined", release).code == "OK"

    def test_the_gateway_dispatches_and_answers_the_services_reads(self, tenants):
        assert "OUTCOME_DONE" in tenants.ask("operator", "GatewayService/Trigger").text
        assert "HorizontalPodAutoscaler" in tenants.ask("viewer", "GatewayService/Inspect").text
