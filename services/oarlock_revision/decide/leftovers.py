"""The children of an owner that was deleted and made again outlive it for a moment."""

from oarlock.keys import Object
from oarlock.objects import controller_of, is_terminating


def is_about_to_go(child: Object, owner: Object) -> bool:
    """Whether it is being deleted, or belongs to an earlier owner of the same kind and name."""
    reference, metadata = controller_of(child) or {}, owner["metadata"]
    same_name = (reference.get("kind"), reference.get("name")) == (owner["kind"], metadata["name"])
    return is_terminating(child) or (same_name and reference.get("uid") != metadata["uid"])
