pytest_plugins = ["oarlock.testing.plugin"]

LONGEST_FIRST = ("integration/end_to_end", "integration/gateway", "integration", "")


def pytest_collection_modifyitems(items):
    """Workers take files in this order, so the short ones come last and all finish together."""

    def rank(item):
        return next(i for i, part in enumerate(LONGEST_FIRST) if f"tests/{part}" in str(item.path))

    items.sort(key=rank)
