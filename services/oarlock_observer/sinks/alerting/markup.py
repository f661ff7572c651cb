"""Escaping the cluster's text, so that it mentions nobody and hides no link behind other words.

A template can put two values side by side, so each function also guards the ends of its text.
"""

import re

ZERO_WIDTH_SPACE = "\u200b"
"""It breaks up what a service would take for markup, and a reader sees no difference."""

_DIRECTION_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
"""These can make a bare URL read as another."""

_IN_SLACK_MENTION = re.compile(
    r"""
      (?<=@) (?=channel|here|everyone|group|$)
    | (?<=@) (?<![a-z0-9]@)  # a bare @name, but not the @ of an address or an image's digest
    | ^ (?=!)                # after a template's own <
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_IN_HTML_TAG = re.compile(
    r"""
      (?<=<)
    | (?<=href) (?=\s*=)  # after a template's own <
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IN_MARKDOWN_LINK = re.compile(
    r"""
      (?<=\]) (?=\s*(?:[(:]|$))  # [words](url), or [words]: url
    | ^ (?=\s*[(:])
    """,
    re.VERBOSE,
)


def escape_slack(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _break_at(_IN_SLACK_MENTION, text)


def escape_html(text: str) -> str:
    """With no entities, since the same text is also shown where HTML is not read."""
    return _break_at(_IN_HTML_TAG, text)


def escape_markdown(text: str) -> str:
    return _break_at(_IN_MARKDOWN_LINK, escape_html(text))


def _break_at(places: re.Pattern[str], text: str) -> str:
    return places.sub(ZERO_WIDTH_SPACE, _DIRECTION_CONTROL.sub("\ufffd", text))
