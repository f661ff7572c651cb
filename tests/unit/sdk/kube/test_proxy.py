"""Which proxy a request takes, by Go's rules. No connection is made."""

import pytest
from yarl import URL

from oarlock.errors import InvalidInput
from oarlock.kube.proxy import proxy_for

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.corp.example", "", True),
        ("api.corp.example", "*", False),
        ("api.corp.example", "corp.example", False),
        ("api.corp.example", "other, .CORP.example", False),
        ("api.corp.example", "*.corp.example", False),
        ("corp.example", ".corp.example", True),
        ("api.megacorp.example", "corp.example", True),
        ("api.corp.example:6443", "corp.example:6443", False),
        ("api.corp.example:6443", "corp.example:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "192.0.2.1:443", False),
        ("192.0.2.1", "2.1,198.51.100.0/24", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", False),
        ("localhost", "", False),
        ("127.0.0.2", "", False),
    ],
)
def test_no_proxy_exempts_a_server(server, no_proxy, proxied):
    environ = {"HTTPS_PROXY": PROXY, "no_proxy": no_proxy}
    assert proxy_for(URL(f"https://{server}"), "", environ) == (PROXY if proxied else None)


@pytest.mark.parametrize(
    ("proxy_url", "environ", "chosen"),
    [
        ("socks5://own.example", {"HTTPS_PROXY": PROXY, "NO_PROXY": "*"}, "socks5://own.example"),
        ("", {"https_proxy": "proxy.example:3128"}, PROXY),
        ("", {"HTTP_PROXY": PROXY}, None),
    ],
)
def test_the_kubeconfig_beats_the_environment(proxy_url, environ, chosen):
    assert proxy_for(URL("https://api.example"), proxy_url, environ) == chosen


def test_a_malformed_proxy_is_named_without_its_password():
    with pytest.raises(InvalidInput, match="HTTPS_PROXY is not a URL") as raised:
        proxy_for(URL("https://api.example"), "", {"HTTPS_PROXY": "ftp://me:secret@proxy.example"})
    assert "secret" not in str(raised.value)
