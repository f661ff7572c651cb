"""The controller `keeper`, with its manifests in this directory."""

from pathlib import Path

DIRECTORY = Path(__file__).parent
CLASS = f"{__name__}.controller:Keeper"


def kept(name, **data):
    metadata = {"name": name, "labels": {"kept": "true"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
