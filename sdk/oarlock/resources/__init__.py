"""Kinds that are declared as pydantic models, and their CRDs."""

from oarlock.resources.model import Column, Duration, IntOrString, Metadata, Model, Resource
from oarlock.resources.status import Condition, Status

__all__ = [
    "Column",
    "Condition",
    "Duration",
    "IntOrString",
    "Metadata",
    "Model",
    "Resource",
    "Status",
]
