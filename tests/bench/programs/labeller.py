"""The write that marks a target, with nothing round it. The limit and kopf both use it."""

import ssl

import aiohttp
import msgspec

LABEL = "resourcetemplate.karmada.io/retain-replicas"


class Labeller:
    def __init__(self, server: str, authority: str, token: str, connections: int) -> None:
        tls = ssl.create_default_context(cafile=authority)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self.session = aiohttp.ClientSession(
            server,
            connector=aiohttp.TCPConnector(limit=connections, ssl=tls, keepalive_timeout=600),
            headers={
                "Authorization": f"Bearer {token}",
                "Content-Type": "application/apply-patch+yaml",
                "Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
                "Accept-Encoding": "identity",
            },
            raise_for_status=True,
        )

    async def mark(self, namespace: str, name: str) -> None:
        """The server-side apply that hpa-marker sends, less its UID precondition."""
        metadata = {"namespace": namespace, "name": name, "labels": {LABEL: "true"}}
        body = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
        async with self.session.patch(
            f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}?fieldManager=bench&force=true",
            data=msgspec.json.encode(body),
        ) as response:
            await response.read()
