"""HTTP to hosts that users choose, kept away from the addresses that they must not reach."""

from oarlock.compat.imports import serve_old_names
from oarlock.outbound.client import GuardedResolver, Outbound, ReplyTooLarge, read_capped
from oarlock.outbound.policy import AddressClass, EgressDenied, Hosts, Policy, classify
from oarlock.outbound.proxy import Proxy
from oarlock.outbound.urls import url_as_written

__all__ = [
    "AddressClass",
    "EgressDenied",
    "GuardedResolver",
    "Hosts",
    "Outbound",
    "Policy",
    "Proxy",
    "ReplyTooLarge",
    "classify",
    "read_capped",
    "url_as_written",
]

serve_old_names(__name__)
