"""The largest inputs that the API server takes. Each needs minutes if its cost is quadratic."""

import base64
import json
from types import SimpleNamespace

import pytest

from oarlock.children.drift import repair_patch
from oarlock.errors import InvalidInput
from oarlock_revision.digests.images import Image
from oarlock_revision.digests.keyring import parse_keyring
from oarlock_revision.digests.pull_secrets import read_keyring
from oarlock_revision.model.names import Child
from tests.support.revision.builders import children_of, revision


def secret(address):
    config = json.dumps({"auths": {address: {"auth": "dTpw"}}}).encode()
    data = {".dockerconfigjson": base64.b64encode(config).decode()}
    return {"type": "kubernetes.io/dockerconfigjson", "data": data}


@pytest.mark.parametrize("glob", ["[", "*a"])
def test_a_pull_secrets_address_is_no_pattern_to_compile(glob):
    keyring = parse_keyring({"s": secret(f"{glob * 300_000}.example")})
    assert keyring.logins_for(Image.parse(f"{'a' * 60}.example/app")) == []


async def test_pull_secrets_are_read_only_up_to_a_size():
    read = []

    async def get(key):
        read.append(key.name)
        return secret("a" * 700_000)

    pod = {"imagePullSecrets": [{"name": f"s{number}"} for number in range(1000)]}
    with pytest.raises(InvalidInput, match="more than 2 MiB"):
        await read_keyring(SimpleNamespace(get=get), "shop", pod)
    assert len(read) == 3


def test_a_long_list_of_tolerations_is_not_compared_pair_by_pair():
    tolerations = [{"key": str(number)} for number in range(30_000)]
    wanted = children_of(revision(tolerations=tolerations))[Child.DEPLOYMENT]
    assert repair_patch(wanted, wanted) == {}
