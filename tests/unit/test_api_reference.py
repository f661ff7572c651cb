"""The generated RPC reference, which `make lint` keeps up to date."""

from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/reference/api.md"


def test_messages_from_a_file_without_a_service_stand_under_the_service_that_uses_them():
    sections = {part.split("\n")[0]: part for part in PAGE.read_text().split("\n## ")}
    assert [name for name, text in sections.items() if "\n### Plan" in text] == [
        "GatewayService",
        "TransitionService",
    ]
    assert "\n### PlanRequest\n" in sections["GatewayService"]
