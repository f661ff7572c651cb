"""Page sizes and page tokens. A token holds an order, and two numbers that give a place in it."""

import base64
import struct
from enum import Enum

from oarlock.errors import InvalidInput
from oarlock_observer.store.history import Page

LARGEST_PAGE = 1000

_TOKEN = struct.Struct(">cqq")


class Order(Enum):
    """A token of one order is refused by a query in another."""

    OLDEST_FIRST = b"A"
    NEWEST_FIRST = b"D"
    TIMELINE = b"T"
    STORY = b"S"
    DEAD_LETTERS = b"L"


def page_size(asked: int, default: int = 100) -> int:
    return min(asked or default, LARGEST_PAGE)


def make_token(order: Order, first: int, second: int = 0) -> str:
    return base64.urlsafe_b64encode(_TOKEN.pack(order.value, first, second)).decode()


def next_token(order: Order, page: Page) -> str:
    """For a page whose extras end with the two numbers. Empty if it is the last page."""
    return make_token(order, *page.extras[-1][-2:]) if page.more else ""


def read_token(order: Order, token: str, start: int) -> tuple[int, int]:
    """With no token, the first number is `start`."""
    if not token:
        return start, 0
    try:
        found, first, second = _TOKEN.unpack(base64.urlsafe_b64decode(token))
    except (ValueError, struct.error):
        found = b""
    if found != order.value:
        raise InvalidInput("page_token is not the next_page_token of this query")
    return first, second
