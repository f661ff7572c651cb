"""Image references."""

import pytest

from oarlock.errors import InvalidInput
from oarlock_revision.digests.images import Image


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("nginx", ("index.docker.io", "library/nginx", "latest")),
        ("docker.io/nginx:1.2", ("index.docker.io", "library/nginx", "1.2")),
        ("team/app", ("index.docker.io", "team/app", "latest")),
        ("localhost/app", ("localhost", "app", "latest")),
        ("Registry.example:5000/a/b__c:V1", ("registry.example:5000", "a/b__c", "V1")),
    ],
)
def test_a_reference_is_read_as_a_runtime_reads_it(text, parts):
    assert Image.parse(text) == Image(*parts)


@pytest.mark.parametrize(
    "text",
    [
        "ko://a/b",
        "a.example/../b",
        "a.example/b?c",
        "u@a.example/b",
        "a.example:99999/b",
        "a@md5:1",
    ],
)
def test_nothing_but_a_reference_reaches_a_url(text):
    with pytest.raises(InvalidInput):
        Image.parse(text)
