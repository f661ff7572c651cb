"""What approval servers are sent, and what their replies mean."""

import base64
import ssl
from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlencode

import msgspec
from yarl import URL

from oarlock.errors import InvalidInput, OarlockError, one_line
from oarlock.fields import dig
from oarlock.keys import Object
from oarlock.outbound import url_as_written
from oarlock_transition_rule.model.approvals import CallResult, PollConfig
from oarlock_transition_rule.model.rules import Rule

MESSAGE_LENGTH = 200
"""A server's message is cut to this: it is stored for each pod that waits."""
_TASK_ID_BYTES = 256

_COMMON_FIELDS: dict[str, type] = {"message": str, "finishedNames": list}
_ANSWER_FIELDS = {"success": bool, "poll": bool, "taskId": str, "traceId": str, "async": bool}
_POLL_FIELDS = {"success": bool, "finished": bool, "stop": bool}


class BadReply(OarlockError):
    """The server answered, but not in the protocol."""


def parse_url(text: str) -> URL:
    """Its path and query stay as written, since they may be signed."""
    try:
        url = url_as_written(text)
        if url.scheme in ("http", "https") and url.host and url.port and " " not in url.host:
            return url
    except ValueError:
        pass
    raise InvalidInput("the URL is not an http or https one with a host")


def poll_url(poll: PollConfig, task_id: str) -> URL:
    url = parse_url(poll.url)
    query = filter(None, (url.raw_query_string, urlencode({poll.query_key: task_id})))
    return url_as_written(f"{url.with_query(None)}?{'&'.join(query)}")


def parse_ca_bundle(bundle: str) -> ssl.SSLContext | None:
    """A context that trusts only the bundle. None if it is blank, as `Cg==` is."""
    try:
        pem = base64.b64decode("".join(bundle.split()), validate=True).strip()
        if not pem:
            return None
        first_block = pem.find(b"-----BEGIN ")
        if first_block >= 0 and pem.startswith(b"-----BEGIN CERTIFICATE-----", first_block):
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.load_verify_locations(cadata=pem.decode("ascii", "ignore"))
            return tls
    except (ValueError, ssl.SSLError):
        pass
    raise InvalidInput("the caBundle is not the base64 of PEM that begins with a certificate")


def request_body(rule: Rule, trace: str, pods: Mapping[str, Mapping[str, str]]) -> bytes:
    """`pods` has the parameters of each, by name."""
    resources = [
        {"apiVersion": "core/v1", "kind": "Pod", "name": name}
        | ({"parameters": parameters} if parameters else {})
        for name, parameters in sorted(pods.items())
    ]
    stage = {} if rule.written_stage is None else {"stage": rule.written_stage}
    return msgspec.json.encode(
        {"traceId": trace, "ruleName": rule.name, **stage, "resources": resources}
    )


def read_answer(body: bytes, can_poll: bool) -> CallResult:
    """The reply to a POST. Raises BadReply."""
    reply = _decode(body, _ANSWER_FIELDS)
    message, finished = reply["message"], reply["finishedNames"]
    if not reply["success"]:
        return CallResult("refused", message, finished)
    if not (reply["poll"] or reply["async"]):
        return CallResult("approved", message)
    task_id = reply["taskId"] or reply["traceId"]
    if not can_poll:
        return CallResult("refused", "it asks for polling, but the rule has no clientConfig.poll")
    if not task_id:
        return CallResult("refused", "it asks for polling, but gives no task id")
    if len(msgspec.json.encode(task_id)) > _TASK_ID_BYTES:
        raise BadReply(f"its task id is over the limit of {_TASK_ID_BYTES} bytes")
    return CallResult("polling", message, finished, task_id)


def read_poll(body: bytes) -> CallResult:
    """The reply to a poll. Raises BadReply."""
    reply = _decode(body, _POLL_FIELDS)
    if reply["success"] and reply["finished"]:
        return CallResult("approved", reply["message"])
    kind: Literal["stopped", "polling"] = "stopped" if reply["stop"] else "polling"
    return CallResult(kind, reply["message"], reply["finishedNames"])


def _decode(body: bytes, fields: Mapping[str, type]) -> Object:
    """Keys match in any case. A field that is null or absent gets its type's empty value."""
    try:
        given = {key.lower(): value for key, value in msgspec.json.decode(body, type=dict).items()}
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise BadReply("its reply is not a JSON object") from None
    reply = {}
    for name, type_ in {**fields, **_COMMON_FIELDS}.items():
        reply[name] = dig(given, name.lower(), default=type_())
        if not isinstance(reply[name], type_):
            raise BadReply(f"the field {name} of its reply has the wrong type")
    if not all(isinstance(name, str) for name in reply["finishedNames"]):
        raise BadReply("the field finishedNames of its reply has the wrong type")
    return reply | {
        "message": one_line(reply["message"][: 2 * MESSAGE_LENGTH], MESSAGE_LENGTH),
        "finishedNames": frozenset(reply["finishedNames"]),
    }
