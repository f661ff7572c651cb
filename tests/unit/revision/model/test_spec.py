"""What is refused, and for which field."""

import pytest

from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.spec import ServingState, parse_spec
from oarlock_revision.settings import RevisionSettings
from tests.support.revision.builders import (
    BUILD_REF,
    DEADLINE,
    ROUTING_STATE,
    STATE,
    build_ref,
    container,
    parsed,
    revision,
    scale,
    stored,
)

PORT = [{"containerPort": 80}]
SCRATCH = [{"name": "v", "emptyDir": {}}]


def with_container(**fields):
    return {"containers": [container(**fields)]}


def with_init_container(**fields):
    return {"initContainers": [container(**fields)]}


def mounted(path, name="v"):
    return with_container(volumeMounts=[{"name": name, "mountPath": path}]) | {"volumes": SCRATCH}


def refusal(obj, **settings):
    with pytest.raises(InvalidSpec) as refused:
        parsed(obj, **settings)
    return str(refused.value)


@pytest.mark.parametrize(
    ("field", "spec"),
    [
        ("containers", {"containers": []}),
        ("containers[0].image", with_container(image=" ")),
        ("containers[0].name", with_container(name="Web")),
        ("initContainers[0].name", with_container(name="a") | with_init_container(name="a")),
        ("containers[*].ports", {"containers": [container(), container()]}),
        ("containers[1].ports[0]", {"containers": [container(ports=PORT)] * 2}),
        ("containers[0].ports[0].name", with_container(ports=[{"name": "grpc"}])),
        ("containers[0].ports[0].protocol", with_container(ports=[{"protocol": "UDP"}])),
        ("containers[0].ports[0].containerPort", with_container(ports=[{"containerPort": 65536}])),
        ("containers[0].env[0].name", with_container(env=[{"name": "PORT"}])),
        ("initContainers[0].env[0].name", with_init_container(env=[{"name": "K_SERVICE"}])),
        ("containers[0].volumeMounts[0].name", mounted("/data", "other")),
        *[
            ("containers[0].volumeMounts[0].mountPath", mounted(path))
            for path in ("/", "/dev", "/dev/log/", "//dev", "/tmp/../dev")
        ],
        ("volumes[0]", {"volumes": [{"name": "dropped-by-the-crd"}]}),
        ("volumes[0]", {"volumes": [{"name": "v", "emptyDir": {}, "secret": {}}]}),
        ("containerConcurrency", {"containerConcurrency": 1001}),
        ("timeoutSeconds", {"timeoutSeconds": 601}),
        ("timeoutSeconds", {"timeoutSeconds": -1}),
        ("responseStartTimeoutSeconds", {"timeoutSeconds": 5, "responseStartTimeoutSeconds": 6}),
        ("serviceAccountName", {"serviceAccountName": "other/default"}),
        ("imagePullSecrets[0].name", {"imagePullSecrets": [{"name": "../login"}]}),
        (
            "initContainers[0].ports",
            with_init_container(ports=[{"containerPort": 80, "hostPort": 80}]),
        ),
        ("initContainers[0].image", with_init_container(image=5)),
        ("initContainers[0].env[0]", with_init_container(env=["A=b"])),
        ("initContainers[0].securityContext", with_init_container(securityContext="privileged")),
        (
            "initContainers[0].startupProbe.httpGet",
            with_init_container(startupProbe={"httpGet": []}),
        ),
    ],
)
def test_a_refusal_names_the_field(field, spec):
    assert refusal(revision(**spec)).startswith(f"spec.{field}: ")


@pytest.mark.parametrize("name", ["1web", "web.v1", "a" * 64])
def test_the_name_must_suit_a_service(name):
    assert refusal(revision(name)).startswith("metadata.name: ")


@pytest.mark.parametrize(
    "annotation",
    [
        {STATE: "retired"},
        {DEADLINE: "600"},
        {DEADLINE: "1.5s"},
        {DEADLINE: "0s"},
        {BUILD_REF: "build"},
        {BUILD_REF: '{"kind": "Job", "name": "b"}'},
        {BUILD_REF: '{"apiVersion": "batch/v1", "kind": "Job", "name": "b", "namespace": "x"}'},
        build_ref(name="../b"),
        build_ref(kind="Secret", api_version="v1"),
        scale(min_scale=-1),
        scale(max_scale=2**31),
        scale(min_scale="\N{ARABIC-INDIC DIGIT THREE}"),
        scale(initial_scale=0),
        scale(target=0.001),
        scale(target="NaN"),
        scale(window="5s"),
        scale(scale_down_delay="2h"),
        scale(metric="cpu"),
    ],
    ids=str,
)
def test_a_refusal_names_the_annotation(annotation):
    (name,) = annotation
    assert refusal(revision(annotations=annotation)).startswith(f"metadata.annotations[{name}]: ")


def test_what_only_knatives_proxy_needs_is_not_reserved():
    proxy = container(name="queue-proxy", ports=[{"containerPort": 8012}])
    sidecar = container(env=[{"name": "PORT", "value": "1"}])
    assert parsed(revision(containers=[sidecar, proxy])).workload.serving == "queue-proxy"


@pytest.mark.parametrize(
    ("privilege", "fields"),
    [
        ("host-network", {"hostNetwork": True}),
        ("host-pid", {"hostPID": True}),
        ("host-ipc", {"hostIPC": True}),
        ("host-path", {"volumes": [{"name": "v", "hostPath": {}}]}),
        ("privileged", with_container(securityContext={"privileged": True})),
        ("privileged", with_init_container(securityContext={"privileged": True})),
        ("privileged", {"securityContext": {"windowsOptions": {"hostProcess": True}}}),
        (
            "capabilities",
            with_init_container(securityContext={"capabilities": {"add": ["NET_ADMIN"]}}),
        ),
        ("unconfined", {"securityContext": {"seccompProfile": {"type": "Unconfined"}}}),
        ("unconfined", {"securityContext": {"seLinuxOptions": {"type": "spc_t"}}}),
        ("unconfined", with_init_container(securityContext={"procMount": "Unmasked"})),
        (
            "unconfined",
            {"annotations": {"container.apparmor.security.beta.kubernetes.io/a": "unconfined"}},
        ),
    ],
)
def test_a_privilege_needs_the_operators_permission(privilege, fields):
    assert f"adds {privilege} to allowed-privileges" in refusal(revision(**fields))
    assert parsed(revision(**fields), allowed_privileges=privilege).state == ServingState.ACTIVE


@pytest.mark.parametrize(
    ("annotation", "label", "state"),
    [
        (None, None, ServingState.ACTIVE),
        (None, "pending", ServingState.ACTIVE),
        (None, "reserve", ServingState.RESERVE),
        ("Active", "reserve", ServingState.ACTIVE),
        ("Reserve", "active", ServingState.RESERVE),
    ],
)
def test_the_annotation_outranks_the_routing_label(annotation, label, state):
    annotations, labels = annotation and {STATE: annotation}, label and {ROUTING_STATE: label}
    assert parsed(revision(annotations=annotations, labels=labels)).state == state


def test_an_edit_is_refused_but_another_crds_defaults_are_not_one():
    accepted = parsed(revision(**with_container(ports=PORT))).spec_hash
    options = RevisionSettings().spec_options()

    def again(**fields):
        return parse_spec(stored(revision(**with_container(**fields))), accepted, options)

    assert again(name="", ports=[PORT[0] | {"protocol": "TCP"}]).spec_hash == accepted
    with pytest.raises(InvalidSpec, match="spec: is immutable"):
        again(ports=[{"containerPort": 81}])


def test_the_stored_hash_of_a_spec_never_changes():
    assert parsed(revision()).spec_hash == "a83d2d436f06722135d99adeb00e3cd2"
