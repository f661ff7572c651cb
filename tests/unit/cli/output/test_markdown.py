import pytest
from markdown_it import MarkdownIt

from oarlock_cli.output.markdown import Code, Markdown

HOSTILE = [
    "@team",
    "a `b` ``` c",
    "`",
    "`a\\` @team `@b``",
    "</details><img src=x>",
    "[a](https://example.invalid)",
    "www.example.invalid",
    "#12 GH-12 :tada:",
    "/approve",
    "a | b \\| c",
    "*a* _b_ ~~c~~ $d$ &amp;",
    "one\n```\n# two",
]


def tokens(markdown):
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in blocks for token in block.children or [block]]


def comment_with(text):
    markdown = Markdown().heading(text).paragraph("see", text).bullets([[text], [Code(text)]])
    return markdown.table(["A", "B"], [[text, "b"]]).block([text, text], folded=text).text()


@pytest.mark.parametrize("text", HOSTILE)
def test_text_changes_no_structure_and_mentions_nobody(text):
    def structure(found):
        return [each.type for each in found if each.type not in ("text", "code_inline")]

    found = tokens(comment_with(text))
    assert structure(found) == structure(tokens(comment_with("plain")))
    prose = "".join(each.content for each in found if each.type == "text")
    assert set(prose) <= set("abcdefghijklmnopqrstuvwxyzAB ")
    (fence,) = (each for each in found if each.type == "fence")
    assert fence.content.splitlines() == [text.replace("\n", " ")] * 2


def test_plain_sentences_stay_plain():
    sentence = "It's 3 pods (of web-1), in shop/web: see --full, or `oarlock status`."
    assert Markdown().paragraph(sentence).text() == sentence


def test_a_long_comment_is_cut_at_the_end_and_says_so():
    markdown = (
        Markdown().paragraph("First").block(["é" * 50] * 1000, folded="All").paragraph("Last")
    )
    text = markdown.text(limit=2000)
    assert 1700 < len(text.encode()) <= 2000
    kept = text.count("é" * 50)
    assert text.startswith("First")
    assert f"```\n\n</details>\n\n**Cut to fit a comment:** the last {1001 - kept} lines." in text
