"""The console's colours have the contrast that WCAG asks for at level AA, in both themes."""

import re
from importlib import resources

import pytest

TOKENS = resources.files("oarlock_cli.console").joinpath("static/style/tokens.css").read_text()
COLOURS = {
    name: {"light": light, "dark": dark}
    for name, light, dark in re.findall(r"--([\w-]+): light-dark\(#(\w{6}), #(\w{6})\)", TOKENS)
}
TONES = {"ok": "ok", "warn": "warn", "bad": "bad", "info": "accent", "neutral": "muted"}
TEXTS = [
    *((text, back) for text in ("text", *TONES.values()) for back in ("page", "surface", "sunken")),
    *((text, f"{tone}-soft") for tone, own in TONES.items() for text in ("text", "muted", own)),
    ("on-accent", "accent"),
    ("on-accent", "bad"),
]
MARKS = [(name, "surface") for name in COLOURS if name.startswith("chart-")]


def luminance(colour):
    channels = (byte / 255 for byte in bytes.fromhex(colour))
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(pair, theme):
    darker, lighter = sorted(luminance(COLOURS[name][theme]) for name in pair)
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(("pairs", "least"), [(TEXTS, 4.5), (MARKS, 3)], ids=["text", "marks"])
def test_contrast(pairs, least, theme):
    assert pairs
    assert [pair for pair in pairs if contrast(pair, theme) < least] == []
