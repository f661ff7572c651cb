"""A stand-in for Elasticsearch, with the refusals that tests/sinks gets from a real server."""

import json


def refusal(status, type_, reason):
    return {"status": status, "error": {"type": type_, "reason": reason}}


EXPORTERS = refusal(
    400,
    "mapper_parsing_exception",
    "object mapping for [source] tried to parse field [source] as object, but found a concrete "
    "value",
)
SHARD_LIMIT = refusal(
    400,
    "validation_exception",
    "Validation Failed: 1: this action would add [2] shards, but this cluster currently has "
    "[1000]/[1000] maximum normal shards open;",
)
CLOSED = refusal(400, "index_closed_exception", "closed")


def blocked(status, block):
    return refusal(status, "cluster_block_exception", f"index [i] blocked by: [{block}];")


READ_ONLY = blocked(403, "FORBIDDEN/8/index write (api)")


class SearchServer:
    """An Endpoint's `answer`."""

    def __init__(self, refusing=None):
        self.refusing = refusing or {}
        """By index, its answer to each document."""
        self.creations = []
        """The refusals of the next requests to make an index."""
        self.mapped = []
        """The indices that were made with a mapping."""
        self.stored = {}
        """By id, each document's index."""

    def __call__(self, request):
        if request.method == "PUT":
            if self.creations:
                answer = self.creations.pop(0)
                return {"status": answer["status"], "text": json.dumps(answer)}
            self.mapped.append(request.path.rpartition("/")[2])
            return 200
        actions = [json.loads(line).popitem() for line in request.body.splitlines()[::2]]
        return {"text": json.dumps({"items": [{verb: self._store(a)} for verb, a in actions]})}

    def _store(self, action):
        if answer := self.refusing.get(action["_index"]):
            return answer
        self.stored[action["_id"]] = action["_index"]
        return {"status": 201}
