"""Go's text/template with the common Sprig functions. It is bounded, and does no I/O."""

from oarlock_observer.templates.errors import TemplateError, TemplateSyntaxError
from oarlock_observer.templates.syntax.variables import variable_offsets
from oarlock_observer.templates.template import Template
from oarlock_observer.templates.values.json_text import html_safe
from oarlock_observer.templates.values.kinds import NIL_LIST, NIL_MAP, StringMap
from oarlock_observer.templates.values.printing import to_text
from oarlock_observer.templates.values.structs import Field, Struct, StructType
from oarlock_observer.templates.values.times import KubeMicroTime, KubeTime, Time

__all__ = [
    "NIL_LIST",
    "NIL_MAP",
    "Field",
    "KubeMicroTime",
    "KubeTime",
    "StringMap",
    "Struct",
    "StructType",
    "Template",
    "TemplateError",
    "TemplateSyntaxError",
    "Time",
    "html_safe",
    "to_text",
    "variable_offsets",
]
