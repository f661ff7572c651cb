"""Answers for an Endpoint that follow the documents of Slack, Teams, Opsgenie and Loki."""

import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

from oarlock.times import format_time

TOKEN = "xoxb-1701-s3cr3t/t0ken+value"
WORKFLOW = "/workflows/7a1/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sig=s1gn4tur3"
CONNECTOR = "/webhookb2/4f0c9a1b@be2d7483/IncomingWebhook/c9d51e6a07b3/f28c4"


def as_json(body, status=200, **more):
    return {"status": status, "text": json.dumps(body), "content_type": "application/json", **more}


def slack_error(code, **more):
    return as_json({"ok": False, "error": code}, **more)


class Slack:
    """`chat.postMessage`, which answers 200 to what it refuses."""

    path = "/api/chat.postMessage"

    def __init__(self, channels=("#ops",)):
        self.channels = channels
        self.stored = []

    def __call__(self, request):
        if (request.method, request.path) != ("POST", self.path):
            return slack_error("unknown_method")
        if not request.headers["Content-Type"].startswith("application/x-www-form-urlencoded"):
            return slack_error("invalid_post_type")
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return slack_error("invalid_auth")
        message = dict(parse_qsl(request.body.decode()))
        message["attachments"] = json.loads(message.get("attachments", "[]"))
        if message.get("channel") not in self.channels:
            return slack_error("channel_not_found")
        if not (message.get("text") or message["attachments"]):
            return slack_error("no_text")
        if len(message.get("text", "")) > 40_000:
            return slack_error("msg_too_long")
        self.stored.append(message)
        return as_json({"ok": True, "channel": "C1", "ts": "1.2"})


class Teams:
    """A workflow accepts anything but posts only cards. A connector puts its errors in a 200."""

    def __init__(self):
        self.stored = []

    def __call__(self, request):
        if request.headers["Content-Type"] != "application/json":
            return 415
        fits, is_card = len(request.body) <= 28_000, self._is_card(request.json)
        if request.target == WORKFLOW:
            self.stored += [request.json] * (fits and is_card)
            return 202
        if request.target != CONNECTOR:
            return 401
        if not fits:
            return connector_error(413)
        if not (is_card or request.json.get("text") or request.json.get("summary")):
            return {"status": 400, "text": "Summary or Text is required."}
        self.stored.append(request.json)
        return {"text": "1"}

    def _is_card(self, body):
        cards = body.get("attachments", [])
        return bool(body.get("type") == "message" and cards) and all(
            card["contentType"] == "application/vnd.microsoft.card.adaptive"
            and card["content"]["type"] == "AdaptiveCard"
            and card["content"]["version"] <= "1.5"
            for card in cards
        )


def connector_error(status):
    cause = f"Microsoft Teams endpoint returned HTTP error {status} with ContextId 1"
    return {"text": f"Webhook message delivery failed with error: {cause}"}


class Opsgenie:
    """An open alert absorbs those with its alias."""

    def __init__(self):
        self.stored = []

    def __call__(self, request):
        if request.method != "POST" or not request.path.endswith("/v2/alerts"):
            return 404
        if request.headers.get("Authorization") != f"GenieKey {TOKEN}":
            return as_json({"message": "Could not authenticate"}, 401)
        alert = request.json
        tags, details = alert.get("tags", []), alert.get("details", {})
        if not (
            0 < len(alert.get("message", "").strip()) <= 130
            and len(alert.get("alias", "")) <= 512
            and len(alert.get("description", "")) <= 15_000
            and len(tags) <= 20
            and all(0 < len(tag) <= 50 for tag in tags)
            and sum(len(key + value) for key, value in details.items()) <= 8000
            and re.fullmatch("P[1-5]", alert.get("priority", "P3"))
        ):
            return as_json({"message": "Request body is not processable."}, 422)
        if alert.get("alias", object()) not in [other.get("alias") for other in self.stored]:
            self.stored.append(alert)
        return as_json({"result": "Request will be processed", "requestId": "1"}, 202)


class Loki:
    """It keeps the good entries of a push that it answers with 400, and an exact repeat once."""

    path = "/loki/api/v1/push"

    def __init__(self, clock, longest_line=256 << 10, burst=6 << 20):
        self._clock, self._longest_line, self._burst = clock, longest_line, burst
        self.streams = {}
        """The pairs of nanoseconds and line, by tenant and labels."""

    @property
    def stored(self):
        return [line for entries in self.streams.values() for _, line in entries]

    def __call__(self, request):
        if (request.method, request.path) != ("POST", self.path):
            return 404
        if request.headers["Content-Type"] != "application/json":
            return {"status": 400, "text": "snappy: corrupt input"}
        if len(request.body) > self._burst:
            return {"status": 429, "text": "Ingestion rate limit exceeded for user"}
        tenant = request.headers.get("X-Scope-OrgID", "fake")
        faults = [
            fault
            for stream in request.json["streams"]
            for nanos, line in stream["values"]
            if (fault := self._push(tenant, stream["stream"], nanos, line))
        ]
        return {"status": 400, "text": "\n".join(faults)} if faults else 204

    def _push(self, tenant, labels, nanos, line):
        if not labels:
            return "error at least one label pair is required per stream"
        if not all(re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) for name in labels):
            return "Error parsing labels"
        if len(labels) > 15:
            return f"entry for stream has {len(labels)} label names; limit 15"
        if any(len(value.encode()) > 2048 for value in labels.values()):
            return "stream has label value too long"
        if not (isinstance(nanos, str) and nanos.isdigit() and isinstance(line, str)):
            return "error unmarshalling the entry"
        if len(line.encode()) > self._longest_line:
            return f"Max entry size '{self._longest_line}' bytes exceeded for stream"
        age = timedelta(seconds=self._clock().timestamp() - int(nanos) / 1e9)
        if not timedelta(minutes=-10) < age < timedelta(weeks=1):
            return f"entry for stream has timestamp too {'old' if age.days > 0 else 'new'}"
        entries = self.streams.setdefault((tenant, *sorted(labels.items())), [])
        if entries and int(nanos) < (cutoff := max(entries)[0] - 3600 * 10**9):
            oldest = format_time(datetime.fromtimestamp(cutoff // 10**9, UTC))
            return f"reason: 'entry too far behind, oldest acceptable timestamp is: {oldest}',"
        if (int(nanos), line) not in entries:
            entries.append((int(nanos), line))
        return ""
