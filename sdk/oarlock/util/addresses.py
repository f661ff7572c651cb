"""Addresses of the form `host:port`."""

import ipaddress
import re


def split_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    is_port = re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536
    if not (colon and is_port and re.fullmatch(r"[^\s/]+", host)):
        raise ValueError(f"{address!r} is not an address such as 127.0.0.1:7400 or [::]:7400")
    return host.strip("[]"), int(port)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
