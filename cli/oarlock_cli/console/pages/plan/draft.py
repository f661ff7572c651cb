"""What the form holds, and the manifests in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from oarlock.errors import InvalidInput
from oarlock.keys import SECRET, is_namespace
from oarlock_cli.client import hints
from oarlock_cli.options import ClientOptions
from oarlock_cli.plan.reading.documents import SEPARATOR
from oarlock_cli.plan.reading.manifests import Manifest, parse_manifests

FILE = "manifest.yaml"
"""What the text is called in messages and in the equivalent command."""
MOST_BYTES = 1 << 20
"""With what its aliases stand for, since the event loop encodes all of that."""
TOO_LARGE = (
    f"the text is over {MOST_BYTES >> 20} MiB: plan it in parts, or with `oarlock plan -f FILE`"
)
_IN_PLACE_OF_SECRET = "# This document had a Secret, so it was not kept."


@dataclass(frozen=True)
class Draft:
    text: str = ""
    namespace: str = ""
    """As `-n`."""
    delete: bool = False
    lacks_secrets: bool = False

    def manifests(self) -> list[Manifest]:
        content = self.text.encode()
        if len(content) > MOST_BYTES:
            raise InvalidInput(TOO_LARGE)
        if self.namespace and not is_namespace(self.namespace):
            raise InvalidInput(f"{self.namespace[:80]!r} cannot be a namespace's name")
        return parse_manifests(content, FILE, MOST_BYTES)

    def without_secrets(self, manifests: Sequence[Manifest]) -> Self:
        """The form in which it may be kept. The other documents stay on their lines."""
        if not any(map(_is_secret, manifests)):
            return self
        parts = SEPARATOR.split(self.text.removesuffix("\n") + "\n")
        text = "---\n".join(
            _IN_PLACE_OF_SECRET + "\n" * part.count("\n") if _has_secret(part) else part
            for part in parts
        )
        return replace(self, text=text, lacks_secrets=True)

    def command(self, options: ClientOptions, *, full: bool) -> str:
        flags = [flag for flag, given in (("--delete", self.delete), ("--full", full)) if given]
        scope = hints.namespace_flag(self.namespace)
        return hints.oarlock(options, "plan", "-f", FILE, *scope, *flags)


def _has_secret(part: str) -> bool:
    content = part.encode()
    try:
        # The part may have gained a line end, which must not put it over the limit.
        return any(map(_is_secret, parse_manifests(content, FILE, MOST_BYTES + len(content))))
    except InvalidInput:  # it has no object, since the whole text was read
        return False


def _is_secret(manifest: Manifest) -> bool:
    """Also one that will be refused for a slip in its kind or its apiVersion."""
    return bool(manifest.object["kind"].lower() == SECRET.name.lower())
