import pytest

from oarlock_revision.model.errors import InvalidSpec
from oarlock_revision.model.traffic import Target, merged, route_targets, service_targets


def with_traffic(traffic):
    return {"metadata": {"name": "web"}, "spec": {"traffic": traffic}}


@pytest.mark.parametrize(
    ("traffic", "targets"),
    [
        pytest.param(None, [Target(100, configuration="web")], id="no traffic"),
        pytest.param([], [Target(100, configuration="web")], id="an empty list"),
        pytest.param(
            [{"revisionName": "web-a", "percent": 100}, {"tag": "next"}],
            [Target(100, revision="web-a"), Target(0, "next", configuration="web")],
            id="no percent is 0, and no name is the latest",
        ),
    ],
)
def test_a_services_defaults(traffic, targets):
    assert service_targets(with_traffic(traffic)) == targets


@pytest.mark.parametrize(
    ("parse", "traffic", "refusal"),
    [
        (service_targets, [{"percent": 90}], ": the percents must add up to 100, not 90"),
        (service_targets, [{"percent": 110}, {"percent": -10}], "[0].percent: must be from 0"),
        (service_targets, [{"percent": 100, "tag": "V1"}], "[0].tag: must be at most 63"),
        (service_targets, [{"percent": 100, "tag": "a"}, {"tag": "a"}], "[1].tag: 'a' is also"),
        (service_targets, [{"latestRevision": False}], "[0].latestRevision: must be true"),
        (
            service_targets,
            [{"revisionName": "a", "latestRevision": True}],
            "[0].latestRevision: must be false",
        ),
        (service_targets, [{"configurationName": "web"}], "[0].configurationName: is not allowed"),
        (service_targets, [{"url": "http://a.example"}], "[0].url: belongs to the status"),
        (service_targets, [{"revisionName": "../a"}], "[0].revisionName: '../a' is not a name"),
        (route_targets, [], ": at least one target"),
        (route_targets, [{"percent": 100}], "[0]: needs exactly one"),
        (route_targets, [{"revisionName": "a", "configurationName": "b"}], "[0]: needs exactly"),
    ],
)
def test_a_refusal_names_its_field(parse, traffic, refusal):
    with pytest.raises(InvalidSpec) as raised:
        parse(with_traffic(traffic))
    assert str(raised.value).startswith(f"spec.traffic{refusal}")


def test_only_targets_equal_in_revision_tag_and_latest_are_added_up():
    pinned, tagged = Target(10, revision="a"), Target(5, "old", revision="a")
    followed = Target(75, configuration="web").resolved("a")
    assert merged([pinned, followed, tagged, pinned]) == [
        Target(20, revision="a"),
        followed,
        tagged,
    ]
