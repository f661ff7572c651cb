"""Keeps the old attributes, hooks and arguments of classes working, with a DeprecationWarning."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def renamed_attribute(old: str, new: str) -> Any:
    """A property that reads and writes the attribute `new`."""

    def read(instance: object) -> Any:
        _warn(f"{type(instance).__name__}.{old} is now {new}")
        return getattr(instance, new)

    def write(instance: object, value: object) -> None:
        _warn(f"{type(instance).__name__}.{old} is now {new}")
        setattr(instance, new, value)

    return property(read, write)


def forward_renamed_hook(cls: type, old: str, new: str) -> None:
    """Where a class overrides a hook by its old name, have the new name call that override."""
    nearest = next(base for base in cls.__mro__ if vars(base).keys() & {old, new})
    if new in vars(nearest):
        return
    message = f"{nearest.__name__} overrides {old}(), which is now {new}()"
    warnings.warn(message, DeprecationWarning, stacklevel=4)  # past __init_subclass__ and ABCMeta

    def forward(instance: object) -> Any:
        return getattr(instance, old)()

    vars(forward)["forwards"] = True
    setattr(cls, new, forward)


def call_renamed_hook(instance: object, new: str) -> Any:
    """For the hook under its old name. It skips the forwarders, which would call it back."""
    hooks = (vars(base).get(new) for base in type(instance).__mro__)
    return next(hook for hook in hooks if hook and not hasattr(hook, "forwards"))(instance)


def also_takes_a_service(init: F) -> F:
    """Lets `Context(service, key, caller=...)` work. As it always did, that ignores pauses."""

    @functools.wraps(init)
    def either(ctx: object, *arguments: Any, **named: Any) -> None:
        if "caller" not in named:  # which only the old form has, and always has
            init(ctx, *arguments, **named)
            return
        _warn("Context(service, key, ...) is now service.context(key, ignore_pause=True, ...)")
        service = arguments[0] if arguments else named.pop("service")
        init(ctx, **service.context_arguments(*arguments[1:], **named), ignore_pause=True)

    return cast(F, either)


def _warn(message: str) -> None:
    warnings.warn(message, DeprecationWarning, stacklevel=3)
