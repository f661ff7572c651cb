"""What `oarlock up` says once everything is ready."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from oarlock.sandbox.options import EXAMPLES_NAMESPACE
from oarlock_cli.options import DEFAULT_SANDBOX_DIR

if TYPE_CHECKING:
    from oarlock.sandbox.stack import Stack


def welcome(stack: "Stack", directory: Path, *, detached: bool, reloading: bool = False) -> Text:
    text = Text()
    text.append("Oarlock is up.\n\n", "bold green")
    for process in stack.processes.values():
        if process.component or process.name == "kube-apiserver":
            text.append(f"  {process.name:<17} {process.address}\n")
    if stack.options.kubeconfig:
        text.append(f"\n{_notice_for_own_cluster(stack)}\n", "yellow")
    if reloading:
        names = " or ".join(stack.options.controllers)
        reported = f"in {directory / 'logs' / 'sandbox.log'}" if detached else "here"
        text.append(f"\nSave the code of {names} to reload it. The outcome is shown {reported}.\n")
    text.append(f"\nTry{'' if detached else ', in another terminal'}:\n\n")
    for command in _commands_to_try(stack):
        text.append(f"  {command}\n", "cyan")
    text.append("\nThen `oarlock ui` opens the console in your browser.\n")
    where = "" if directory == DEFAULT_SANDBOX_DIR else f" --dir {shlex.quote(str(directory))}"
    stop = f"`oarlock down{where}`" if detached else "Ctrl-C"
    return text.append(f"\nLogs are in {directory / 'logs'}. {stop} stops everything.")


def _notice_for_own_cluster(stack: "Stack") -> str:
    mode = (
        "The controllers write to your cluster."
        if stack.options.write
        else "Only observing: every reconcile is a dry run. --write changes that.\n"
        "`oarlock plan --all` shows what the controllers would change."
    )
    return (
        f"{mode}\n"
        "Nothing was installed in the cluster, so these are off:\n"
        "  webhooks: no pod is boosted, no eviction is guarded, nothing is validated\n"
        "  any controller whose CRD the cluster lacks (`oarlock status` shows which)\n"
        "  leader election, and the examples"
    )


def _commands_to_try(stack: "Stack") -> list[str]:
    commands = [f". {shlex.quote(str(stack.dir / 'env'))}"]
    if stack.options.examples and "revision" in stack.processes:
        key = f"{EXAMPLES_NAMESPACE}/Service.serving.knative.dev/hello"
        hello = json.dumps({"controller": "revision", "key": key})
        commands += [
            f"kubectl get ksvc,revisions,pods -n {EXAMPLES_NAMESPACE}",
            f"oarlock why ksvc/hello -n {EXAMPLES_NAMESPACE}",
            f"oarlock reconcile revision ksvc/hello -n {EXAMPLES_NAMESPACE} --dry-run",
            f"kubectl get ksvc/hello -n {EXAMPLES_NAMESPACE} -o yaml | oarlock plan --delete -f -",
            f"grpcurl -plaintext -d '{hello}' $OARLOCK_GATEWAY oarlock.v1.GatewayService/Inspect",
        ]
    elif not stack.options.kubeconfig:
        commands.append("kubectl get nodes")
    if stack.options.examples and "cpu-boost" in stack.processes:
        commands.append(f"oarlock boosts -n {EXAMPLES_NAMESPACE}")
    overview = "grpcurl -plaintext $OARLOCK_GATEWAY oarlock.v1.GatewayService/Overview"
    return [*commands, overview, "oarlock status"]
