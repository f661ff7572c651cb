import json

from oarlock.keys import POD, Key
from oarlock.kube import Resource
from oarlock_gateway.cache.entry import parse_entry
from oarlock_gateway.causes import Cause, Source

PODS = Resource(POD, "pods", namespaced=True)
EVENT = Cause(Source.EVENT, "an event")
RESYNC = Cause(Source.RESYNC, "a resync")


def key(name):
    return Key("ns", POD, str(name))


def entry(obj, managers=()):
    return parse_entry(json.dumps(obj).encode(), PODS, managers)
