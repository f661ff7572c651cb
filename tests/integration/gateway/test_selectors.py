"""Label selectors must mean what the API server takes them to mean."""

import random

import pytest

from oarlock.errors import InvalidInput
from oarlock.objects import labels
from oarlock.selectors import Selector
from oarlock.testing import ApiError

KEYS = ["a", "b", "example.com/c", "in"]
VALUES = ["", "1", "2", "10", "007", "x", "x.y", "notin"]
NOISE = ["!", "=", ",", "(", ")", " ", "-", "/", ">", " in ", "A_"]


def random_term(rng):
    key, value, gap = rng.choice(KEYS), rng.choice(VALUES), rng.choice(["", "", " "])
    values = f",{gap}".join(rng.sample(VALUES, rng.randint(1, 3)))
    sign, word = rng.choice(["=", "==", "!=", ">", "<"]), rng.choice(["in", "notin"])
    return rng.choice(
        [
            key,
            f"!{gap}{key}",
            *[f"{key}{gap}{sign}{gap}{value}", f"{key} {word}{gap}({values})"] * 2,
        ]
    )


def random_selector(rng):
    text = ",".join(random_term(rng) for _ in range(rng.randint(1, 2)))
    if rng.random() < 0.3:
        at = rng.randint(0, len(text))
        return text[:at] + rng.choice(NOISE) + text[at:]
    return text


@pytest.mark.parametrize("seed", [1, 2])
def test_selectors_choose_and_refuse_what_the_api_server_does(sandbox, namespace, seed):
    rng = random.Random(seed)
    for number in range(30):
        chosen = {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.6}
        metadata = {"name": f"c{number}", "labels": chosen}
        sandbox.api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}, namespace)
    everything = sandbox.api.list("Secret", namespace)

    def theirs(text):
        try:
            return [
                each["metadata"]["name"]
                for each in sandbox.api.list("Secret", namespace, labels=text)
            ]
        except ApiError as error:
            return f"refused with {error.code}"

    def ours(text):
        try:
            selector = Selector.parse(text)
        except InvalidInput:
            return "refused with 400"
        assert Selector.parse(str(selector)) == selector
        return [each["metadata"]["name"] for each in everything if selector.matches(labels(each))]

    texts = [random_selector(rng) for _ in range(200)]
    assert {text: ours(text) for text in texts} == {text: theirs(text) for text in texts}
