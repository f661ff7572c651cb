"""What the tests of planned runs share."""

from pathlib import Path

from oarlock.keys import Key
from oarlock.testing.harness.observed import BOOKKEEPING, without

COMPONENTS = Path(__file__).parents[3] / "deploy/chart/components"


def crds(service):
    """Its optional ones too."""
    home = COMPONENTS / service
    return [home / "crd.yaml", *sorted(home.glob("optional-crds/*.yaml"))]


def remarks_of(forecast, type_):
    """As `Kind/name`, and then a refusal's field or any other remark's message."""
    return [
        (f"{remark.about.kind.name}/{remark.about.name}", remark.field or remark.message)
        for remark in forecast.remarks
        if remark.type == type_
    ]


def differences_from_reality(harness, forecast):
    """The keys of the forecast's kinds whose objects the harness has otherwise."""
    kinds = {key.kind for key in forecast.objects}
    real = {Key.of(obj): obj for kind in kinds for obj in harness.list(kind)}
    planned, real = (
        {key: without(obj, *BOOKKEEPING) for key, obj in objects.items()}
        for objects in (forecast.objects, real)
    )
    return sorted(key for key in planned.keys() | real if planned.get(key) != real.get(key))
