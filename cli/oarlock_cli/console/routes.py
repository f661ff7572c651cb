"""Every page, by its path, and every action, by its name under /actions/."""

from oarlock_cli.console.visit import Action, Show

PAGES: dict[str, Show] = {
    # A page that takes a form gets the POST too.
}

ACTIONS: dict[str, Action] = {
    # Each asks for confirmation first.
}
