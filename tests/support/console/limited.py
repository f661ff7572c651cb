"""A user with few rights, and an object that nobody can read."""

import contextlib
import json

from oarlock.testing import eventually
from tests.support.cli.user import User
from tests.support.console.browser import open_page
from tests.support.console.process import Console

_DEPTH = 1300


@contextlib.asynccontextmanager
async def page_of_account(browser, sandbox, namespace, name, rules, *, everywhere=False):
    """A page in the console of a ServiceAccount, whose context names its namespace."""
    token = sandbox.token(name, namespace, rules=rules, only_in="" if everywhere else namespace)
    kubeconfig = sandbox.kubeconfig_for(token)
    as_account = ("--kubeconfig", str(kubeconfig))
    sandbox.kubectl(*as_account, "config", "set-context", "--current", "--namespace", namespace)
    resource = f"{rules[0]['resources'][0]}.{rules[0]['apiGroups'][0]}".rstrip(".")
    eventually(lambda: sandbox.kubectl(*as_account, "auth", "can-i", "list", resource))
    with Console(
        User(KUBECONFIG=kubeconfig, OARLOCK_GATEWAY=sandbox.address("gateway"))
    ) as console:
        async with open_page(browser, console) as page:
            yield page


@contextlib.contextmanager
def unreadable(sandbox, resource, name, namespace):
    """The API server keeps managed fields that are nested too deep for Python."""
    target = (resource, name, "-n", namespace)
    version = json.loads(sandbox.kubectl("get", *target, "-o", "json").stdout)["apiVersion"]
    entry = {"manager": "x", "operation": "Update", "apiVersion": version, "fieldsType": "FieldsV1"}
    fields = '{"f:a":' * _DEPTH + "{}" + "}" * _DEPTH
    deep = f'{json.dumps(entry)[:-1]},"fieldsV1":{fields}}}'
    patch = f'{{"metadata":{{"managedFields":[{deep}]}}}}'
    sandbox.kubectl("patch", *target, "--type=merge", "-p", patch)
    try:
        yield
    finally:
        sandbox.kubectl("delete", *target)
