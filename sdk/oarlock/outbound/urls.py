"""URLs that are sent as their authors wrote them."""

import re
import string
from urllib.parse import quote

from yarl import URL

_LONGEST_HOST = 254
_IN_PATH = "!$%&'()*+,/:;=@[]"
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def url_as_written(text: str) -> URL:
    """A URL or a relative reference whose path and query keep their spelling. Raises ValueError.

    `URL(text)` would turn `%2F` in a query into `/`, which breaks a signature. Here only what a
    request line cannot hold is escaped. The host is normalised as usual, for a policy to check.
    """
    raw = URL(text, encoded=True)
    if len(raw.raw_host or "") > _LONGEST_HOST:  # encoding a name takes quadratic time
        raise ValueError("its host is too long")
    usual = URL(text)
    return URL.build(
        scheme=usual.scheme,
        authority=usual.raw_authority,
        path=quote(_STRAY_PERCENT.sub("%25", raw.raw_path), safe=_IN_PATH),
        query_string=quote(raw.raw_query_string, safe=string.punctuation),
        encoded=True,
    )
