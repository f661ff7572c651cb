import json
from pathlib import Path

STAMP = "tests.integration.sdk.sandbox.stamp.controller:Stamp"
STAMP_MANIFESTS = Path(__file__).parent / "stamp"


def config_map(name, **labels):
    metadata = {"name": name, "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {"stamp": "wanted"},
    }


def state(directory):
    return json.loads((directory / "state.json").read_text())


def survivors(directory):
    """Pids of the processes whose command line names the directory."""

    def command(process):
        try:
            return (process / "cmdline").read_bytes()
        except OSError:
            return b""

    return {int(p.name) for p in Path("/proc").glob("[0-9]*") if bytes(directory) in command(p)}
