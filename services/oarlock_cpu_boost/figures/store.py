"""The ConfigMaps that hold the figures. Their names are fixed, so that RBAC can list them."""

import asyncio
import base64
import gzip
import zlib
from dataclasses import dataclass, field

import msgspec

from oarlock import Context, Key, Object, Retry, Service, dig
from oarlock.errors import InvalidInput
from oarlock.keys import CONFIG_MAP
from oarlock_cpu_boost.model.figures.stored import VERSION, BoostFigures, Shard, Workload

_SHARDS = 8
_DATA_KEY = "figures.json.gz"


class _Version(msgspec.Struct):
    version: int


@dataclass
class StoredFigures:
    shards: list[Shard] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why they may be incomplete, such as a shard that could not be read."""

    def parts(self, boost_uid: str) -> list[BoostFigures]:
        return [shard.boosts[boost_uid] for shard in self.shards if boost_uid in shard.boosts]


def shard_keys(system_namespace: str) -> list[Key]:
    names = (f"oarlock-cpu-boost-figures-{index}" for index in range(_SHARDS))
    return [Key(system_namespace, CONFIG_MAP, name) for name in names]


def shard_index(workload: Workload) -> int:
    """Stored data depends on it, since a pod is known as counted in its own shard alone."""
    return zlib.crc32("/".join(workload).encode()) % _SHARDS


def read_shard(config_map: Object | None) -> Shard:
    """Raises InvalidInput if it is damaged or of a later release, and so must be left alone."""
    text = dig(config_map, "binaryData", _DATA_KEY)
    if not text:
        return Shard()
    try:
        data = gzip.decompress(base64.b64decode(text))
        version = msgspec.json.decode(data, type=_Version).version
        if version == VERSION:
            return msgspec.json.decode(data, type=Shard)
        problem = f"it has version {version}, and this release knows {VERSION}"
    except (OSError, EOFError, ValueError, zlib.error) as error:
        problem = str(error)
    name = dig(config_map, "metadata", "name")
    raise InvalidInput(f"the ConfigMap {name} is unreadable ({problem}): delete it to start anew")


def encode_shard(shard: Shard) -> bytes:
    return gzip.compress(msgspec.json.encode(shard), compresslevel=3, mtime=0)


async def read_all(service: Service) -> StoredFigures:
    stored = StoredFigures()
    keys = shard_keys(service.settings.system_namespace)
    for config_map in await asyncio.gather(*map(service.kube.get, keys)):
        try:
            stored.shards.append(read_shard(config_map))
        except InvalidInput as error:
            stored.problems.append(str(error))
        await asyncio.sleep(0)  # admission goes on between them
    return stored


async def delete_all(ctx: Context, system_namespace: str) -> None:
    for key in shard_keys(system_namespace):
        if found := await ctx.get(CONFIG_MAP, key.name, namespace=key.namespace, live=True):
            await ctx.delete(found, reason="cpu-boost is being removed")


async def write_shard(ctx: Context, config_map: Object | None, shard: Shard) -> int:
    """Returns the bytes written. Raises Conflict, NotFound or Retry if it loses a race."""
    if not config_map:
        config_map = await _create_empty(ctx)
        if config_map.get("binaryData"):
            raise Retry(f"another replica has just written {ctx.key.name}")
    if not shard.boosts:
        await ctx.delete(config_map, reason="its boosts are gone", if_unchanged=True)
        return 0
    data = encode_shard(shard)
    patch = {"binaryData": {_DATA_KEY: base64.b64encode(data).decode()}}
    await ctx.patch(config_map, patch, reason="store the figures", if_unchanged=True)
    return len(data)


async def _create_empty(ctx: Context) -> Object:
    """By apply, the one way to create that RBAC can confine to a name.

    An apply cannot demand that the object is new. So it holds no data, and overwrites none.
    """
    metadata = {"name": ctx.key.name, "namespace": ctx.key.namespace}
    empty = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    return await ctx.apply(empty, reason="make a place for the figures")
