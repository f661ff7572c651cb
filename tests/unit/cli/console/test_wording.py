import pytest

from oarlock_cli.console import rendering


def rendered(source, **values):
    template = rendering.environment().from_string('{% import "components.html" as ui %}' + source)
    return template.render(values)


@pytest.mark.parametrize(
    ("expression", "text", "expected"),
    [
        ("kind_name", "Service.serving.knative.dev", "Knative Service"),
        ("kind_name", "Service", "Service"),
        ("kind_name", "Service.example.com", "Service.example.com"),
        ("kind_name", "Revision.serving.knative.dev", "Revision"),
        ("plain_kinds", "2 more Services.serving.knative.dev", "2 more Knative Services"),
        ("short_key('a')", "a/Service.serving.knative.dev/web", "Knative Service/web"),
        (
            "short_key('b')",
            "a/Service.serving.knative.dev/web",
            "a/Service.serving.knative.dev/web",
        ),
        ("sentence", "not Ready: PORT is reserved", "Not Ready: PORT is reserved"),
        ("sentence", "revision is down", "revision is down"),
        ("sentence", "a-1 holds a slot", "a-1 holds a slot"),
        ("sentence", "", ""),
    ],
)
def test_a_filter_changes_words_but_no_name(expression, text, expected):
    assert rendered(f"{{{{ text | {expression} }}}}", text=text) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Paused", "Paused.</strong> It is <code>&lt;b&gt;</code>"),
        ("Paused:", "Paused:</strong> it is <code>&lt;b&gt;</code>"),
    ],
    ids=["a new sentence", "after a colon"],
)
def test_a_notice_is_whole_sentences_and_its_text_stays_text(title, expected):
    assert expected in rendered("{{ ui.notice(title, text) }}", title=title, text="it is `<b>`")
