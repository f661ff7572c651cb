"""A new RPC fails here until the access tests cover it."""

from pathlib import Path

from tests.support.security import rpcs

PROTOS = Path(__file__).parents[3] / "proto"


def test_the_table_has_every_rpc_in_the_protos():
    lines = [line.split() for path in PROTOS.rglob("*.proto") for line in path.open()]
    assert sum(words[:1] == ["rpc"] for words in lines) == len(rpcs.METHODS)
    assert rpcs.table("demo").keys() == rpcs.METHODS.keys()
