"""Reading the pull secrets that a Revision's pods would have."""

import msgspec

from oarlock import Key, Object, dig
from oarlock.errors import InvalidInput
from oarlock.keys import SECRET, is_name
from oarlock.kube import Kube
from oarlock_revision.digests.keyring import Keyring, parse_keyring
from oarlock_revision.model.names import SERVICE_ACCOUNT

_MAX_BYTES = 2 << 20
"""Of pull secrets for one Revision. A real one has a few hundred bytes."""


async def read_keyring(kube: Kube, namespace: str, pod: Object) -> Keyring:
    """A pod gets its ServiceAccount's pull secrets only if it names none of its own."""
    references = pod.get("imagePullSecrets")
    if not references:
        account = Key(namespace, SERVICE_ACCOUNT, pod.get("serviceAccountName") or "default")
        references = dig(await kube.get(account), "imagePullSecrets", default=())
    secrets, size = {}, 0
    names = (reference.get("name", "") for reference in references)
    # One at a time, since the user decides how many there are.
    for name in dict.fromkeys(filter(is_name, names)):
        secrets[name] = await kube.get(Key(namespace, SECRET, name))
        size += len(msgspec.json.encode(secrets[name]))
        if size > _MAX_BYTES:
            raise InvalidInput(f"its pull secrets hold more than {_MAX_BYTES >> 20} MiB")
    return parse_keyring(secrets)
