"""The logins in pull secrets, and the images that they fit."""

import base64
import json

import pytest

from oarlock_revision.digests.images import Image
from oarlock_revision.digests.keyring import parse_keyring


def secret(content, type_="dockerconfigjson"):
    data = {f".{type_}": base64.b64encode(json.dumps(content).encode()).decode()}
    return {"type": f"kubernetes.io/{type_}", "data": data}


@pytest.mark.parametrize(
    ("scope", "image", "fits"),
    [
        ("https://index.docker.io/v1/", "nginx", True),
        ("docker.io", "team/app", True),
        ("https://index.docker.io/v1/", "index.docker.io/team/app", True),
        ("https://index.docker.io/v1/", "registry-1.docker.io/team/app", False),
        ("registry-1.docker.io", "registry-1.docker.io/team/app", True),
        ("registry-1.docker.io", "team/app", False),
        ("A.example", "A.example/app", True),
        ("eu-*-a*.example", "eu-west-a1.example/app", True),
        ("ab*ba.example", "aba.example/app", False),
        ("*.example", "a.example/app", True),
        ("*.example", "a.b.example/app", False),
        ("a.example", "a.example:5000/app", False),
        ("a.example", "a.example.other/app", False),
        ("a.example/team", "a.example/team/app", True),
        ("a.example/team", "a.example/other/app", False),
    ],
)
def test_a_login_goes_only_to_its_registry(scope, image, fits):
    keyring = parse_keyring({"s": secret({"auths": {scope: {"username": "u", "password": "p"}}})})
    logins = keyring.logins_for(Image.parse(image))
    assert [login.authorization for login in logins] == ["Basic dTpw"] * fits


def test_a_secret_is_read_as_loosely_as_the_kubelet_reads_it():
    entry = {"Username": "u", "Password": "p", "auth": None}
    keyring = parse_keyring({"s": secret({"Auths": {"a.example": entry}})})
    assert [login.authorization for login in keyring.logins] == ["Basic dTpw"]


def test_a_bad_secret_is_named_but_not_quoted_and_spoils_no_other():
    keyring = parse_keyring(
        {
            "absent": None,
            "broken": secret({"auths": "hunter2"}),
            "legacy": secret({"a.example": {"auth": "dTpwdw"}}, "dockercfg"),
        }
    )
    assert keyring.problems == [
        "the pull secret absent does not exist",
        "the pull secret broken is not a valid Docker configuration",
    ]
    assert [login.authorization for login in keyring.logins] == ["Basic dTpwdw=="]
    assert "dTpwdw" not in repr(keyring)
