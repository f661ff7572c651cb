"""The settings in a recording."""

import json
from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel, Field, HttpUrl, SecretStr

from oarlock import ServiceSettings
from oarlock.errors import InvalidInput
from oarlock.recording.settings import STAND_IN, restored, saved
from oarlock.runtime.serving import find_controller
from oarlock.sandbox.options import SERVICES
from oarlock.settings import Duration


class Login(BaseModel):
    user: str
    password: str


class Many(ServiceSettings):
    wait: Duration | None = None
    plain_wait: timedelta = timedelta()
    ports: tuple[int, ...] = ()
    weights: dict[str, float] = Field(default_factory=dict)
    hidden: SecretStr = SecretStr("")
    api_token: str = ""
    hook: HttpUrl | None = None
    logins: tuple[Login, ...] = ()
    spool: Path | None = None


@pytest.mark.parametrize("name", SERVICES)
def test_those_of_the_five_services_come_back_and_none_is_taken_for_a_credential(name):
    cls = find_controller(name).settings_type
    settings = cls(namespaces="a,b", reconcile_timeout="90s")
    kept = saved(settings)
    assert restored(cls, json.loads(json.dumps(kept.values))) == settings
    assert kept.credentials == []


def test_values_of_many_types_come_back():
    settings = Many(wait="90s", plain_wait=timedelta(hours=2), ports=(1, 2), weights={"a": 0.5})
    values = json.loads(json.dumps(saved(settings).values))
    assert (values["wait"], restored(Many, values)) == ("1m30s", settings)


def test_credentials_paths_and_connections_stay_out():
    settings = Many(
        hidden="private-1",
        api_token="private-2",
        hook="https://me:private-3@example.test/",
        logins=[{"user": "me", "password": "private-4"}],
        spool="/private-5",
        token_file="/private-6",
        context="private-7",
    )
    kept = saved(settings)
    assert "private" not in json.dumps([kept.values, kept.left_out])
    assert len(kept.left_out) == 5
    again = restored(Many, kept.values)
    assert (again.api_token, again.hidden.get_secret_value()) == (STAND_IN, STAND_IN)
    assert (again.hook, again.logins, again.spool) == (None, (), None)


def test_a_required_setting_that_was_left_out_is_asked_for():
    class Required(ServiceSettings):
        spool: Path

    with pytest.raises(InvalidInput, match=r"the setting spool .*--set"):
        restored(Required, saved(Required(spool="/var/spool")).values)
