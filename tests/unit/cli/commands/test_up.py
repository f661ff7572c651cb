from oarlock_cli.commands.run.up import parse_assignments


def test_assignments_keep_dots_and_equals_signs_in_values():
    assert parse_assignments(["revision.hosts=a.b=c", "log_level=debug"]) == {
        "revision": {"hosts": "a.b=c"},
        "*": {"log-level": "debug"},
    }
