"""kopf at its quickest: `JOB SERVER AUTHORITY TOKEN_FILE NAMESPACE COUNT`.

It has one async event handler, uvloop, and no peering, Events, finalizers, stored state or logs.
`mark` labels each HPA's target, COUNT at a time. `load` keeps pods, and reports when it has COUNT.
"""

import logging
import sys
import time
from pathlib import Path

import kopf
import msgspec
import uvloop

from tests.bench.programs.labeller import Labeller


async def operate(
    job: str, server: str, authority: str, token_file: str, namespace: str, count: str
) -> None:
    token, wanted = Path(token_file).read_text(), int(count)
    labeller = Labeller(server, authority, token, wanted)
    pods: dict[str, bytes] = {}

    @kopf.on.login()
    async def login(**_: object) -> kopf.ConnectionInfo:
        return kopf.ConnectionInfo(server=server, ca_path=authority, token=token)

    async def mark(event: kopf.RawEvent, **_: object) -> None:
        await labeller.mark(namespace, event["object"]["spec"]["scaleTargetRef"]["name"])

    async def load(event: kopf.RawEvent, name: str, **_: object) -> None:
        event["object"]["metadata"].pop("managedFields", None)
        pods[name] = msgspec.json.encode(event["object"])
        if len(pods) == wanted:
            report = {"msg": "loaded", "seconds": time.perf_counter() - began}
            print(msgspec.json.encode(report).decode(), flush=True)

    if job == "mark":
        kopf.on.event("autoscaling", "v2", "horizontalpodautoscalers")(mark)
    else:
        kopf.on.event("", "v1", "pods")(load)
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    began = time.perf_counter()
    await kopf.operator(settings=settings, standalone=True, namespaces=[namespace])


if __name__ == "__main__":
    logging.disable(logging.INFO)
    uvloop.run(operate(*sys.argv[1:]))
