"""Where the API server is and who we are. The only module that imports `kubernetes`."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path

from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import load_incluster_config, load_kube_config

from oarlock.errors import InvalidInput, describe


@dataclass(frozen=True)
class Credentials:
    server: str
    authorization: str | None
    """The value of the Authorization header."""
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    tls_source: tuple[object, ...]
    """What `tls` was made from."""
    namespace: str = "default"
    """That of the kubeconfig's context."""


async def load_credentials(
    kubeconfig: Path | None, context: str | None, previous: Credentials | None = None
) -> Credentials:
    """Read them afresh: token files and exec plugins included."""
    path = str(kubeconfig or os.getenv("KUBECONFIG") or "")
    in_cluster = not path and "KUBERNETES_SERVICE_HOST" in os.environ
    path = path or str(Path("~/.kube/config").expanduser())
    if not in_cluster and not any(Path(part).exists() for part in path.split(os.pathsep)):
        raise InvalidInput(f"there is no kubeconfig at {path}: set --kubeconfig or $KUBECONFIG")
    config, namespace = Configuration(), None
    try:
        if in_cluster:
            load_incluster_config(config, try_refresh_token=False)  # type: ignore[no-untyped-call]
        else:
            loader = await load_kube_config(path, context, config, persist_config=False)  # type: ignore[no-untyped-call]
            namespace = loader.current_context["context"].get("namespace")
        files = (config.ssl_ca_cert, config.cert_file, config.key_file)
        source = (config.verify_ssl, *(file and Path(file).read_bytes() for file in files))
        # Connections are pooled by context, so an unchanged one keeps them open.
        tls = previous.tls if previous and previous.tls_source == source else _tls(config)
    except Exception as error:  # the loaders raise whatever their parsers do
        where = "the pod's ServiceAccount" if in_cluster else f"the kubeconfig {path}"
        raise InvalidInput(f"cannot use {where}: {describe(error)}") from None
    token = config.api_key.get("BearerToken")
    return Credentials(
        config.host,
        token and token.strip(),
        tls,
        config.tls_server_name,
        config.proxy,
        source,
        namespace or "default",
    )


def _tls(config: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=config.ssl_ca_cert)
    # Many cluster CAs lack extensions that Python 3.13 demands and Go does not.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if config.cert_file:
        context.load_cert_chain(config.cert_file, config.key_file)
    if not config.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
