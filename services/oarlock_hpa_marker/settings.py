"""The marker's own settings."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oarlock.selectors import is_label_key
from oarlock.settings import Duration, ServiceSettings


def _label_key(text: str) -> str:
    if not is_label_key(text):
        raise ValueError(f"{text!r} is not a label key such as example.com/autoscaled")
    return text


class MarkerSettings(ServiceSettings):
    mode: Literal["auto", "propagated", "all"] = "auto"
    """Which autoscalers count: `all`, or those `propagated` by a Karmada policy. `auto` means
    `propagated` where the API serves policy.karmada.io, and `all` elsewhere."""
    label: Annotated[str, AfterValidator(_label_key)] = (
        "resourcetemplate.karmada.io/retain-replicas"
    )
    """The key of the label that autoscaled workloads get, with the value `true`."""
    discovery_period: Duration = Field(default=timedelta(seconds=30), ge=timedelta(seconds=1))
    """How often to look for new scalable kinds, new permissions and Karmada."""
