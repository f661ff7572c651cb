"""The operator's settings."""

import pytest
from pydantic import ValidationError

from oarlock_revision.settings import RevisionSettings


@pytest.mark.parametrize(
    "settings",
    [
        {"log_collection": True},
        {"allowed_privileges": "root"},
        {"allowed_registries": "https://registry.example"},
        {"progress_deadline": "500ms"},
        {"build_kinds": "not a kind"},
        {"retain_since_create_time": "48"},
        {"min_non_active_revisions": "disabled"},
        {"max_non_active_revisions": "-1"},
        {"max_non_active_revisions": 19},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused(settings):
    with pytest.raises(ValidationError):
        RevisionSettings(**settings)
