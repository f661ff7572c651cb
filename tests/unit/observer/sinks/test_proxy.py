"""The egress proxy. A name under `.test` is resolved by the proxy alone, to loopback."""

import ssl

import pytest
from yarl import URL

from oarlock.errors import InvalidInput
from oarlock.outbound import Proxy
from oarlock.sandbox.pki import create_pki
from oarlock_observer.settings import ObserverSettings
from oarlock_observer.sinks.options import sink_options
from tests.support.observer.builders import event, routes_from, to_all
from tests.support.observer.delivery import drained, until
from tests.support.observer.endpoint import Endpoint
from tests.support.observer.proxy import PASSWORD, EgressProxy
from tests.support.observer.search_server import SearchServer


@pytest.fixture
def proxy():
    with EgressProxy() as server:
        yield server


@pytest.fixture(params=["http", "https"])
def remote(request, tmp_path):
    """An endpoint, with the URL and the keys by which a sink reaches it through the proxy."""
    context, keys = None, {}
    if request.param == "https":
        create_pki(tmp_path)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
        keys = {"tls": {"caFile": str(tmp_path / "ca.crt"), "serverName": "localhost"}}
    with Endpoint(context) as endpoint:
        yield endpoint, endpoint.url.replace("127.0.0.1", "logs.example.test"), keys


@pytest.mark.parametrize("sink", ["webhook", "otlp", "opensearch"])
async def test_a_sink_waits_for_a_proxy_that_refuses_it(open_history, deliver, proxy, remote, sink):
    endpoint, url, keys = remote
    url += "/in?sig=a%2Fb"
    if sink == "opensearch":
        endpoint.answer = SearchServer()
    address = {"hosts": [url]} if sink == "opensearch" else {"endpoint": url}
    history = open_history(to_all(out={sink: keys | address}))
    history.add(event())
    proxy.password = "another"
    worker = deliver(history, proxy=Proxy.at(proxy.url))
    await until(lambda: worker.state == "paused")
    assert "through the proxy 127.0.0.1:" in worker.last_error
    assert worker.last_error.endswith(" 407")
    assert PASSWORD[:6] not in worker.last_error

    proxy.password = PASSWORD
    assert (await drained(history)).delivered == 1
    assert endpoint.requests[-1].target.endswith("?sig=a%2Fb")
    if keys:
        assert proxy.asked[-1][0] == "CONNECT"
        assert "Proxy-Authorization" not in endpoint.requests[-1].headers


@pytest.mark.parametrize(
    ("url", "proxied"),
    [
        ("https://hooks.example.com/a", True),
        ("https://svc.example.com", True),
        ("http://192.0.2.1", True),
        ("http://[2001:db8::1]", True),
        ("http://loki:3100", False),
        ("http://loki.logs.svc", False),
        ("http://loki.logs.svc.cluster.local.", False),
        ("http://127.0.0.1:9200", False),
        ("https://search.corp.example", False),
        ("http://10.1.2.3", False),
    ],
)
def test_what_is_near_is_reached_directly(url, proxied):
    proxy = Proxy.at("proxy.example:3128", [".corp.example", "10.0.0.0/8"])
    assert proxy.for_url(URL(url)) == (URL("http://proxy.example:3128") if proxied else None)


@pytest.mark.parametrize(
    ("setting", "compatible", "used"),
    [(None, False, None), (None, True, "implied"), ("set", False, "set"), ("set", True, "set")],
)
def test_the_variables_count_only_in_compatible_mode(tmp_path, setting, compatible, used):
    routes = routes_from(tmp_path, "receivers: []", compatible=compatible)
    environ = {"https_proxy": "implied:3128", "NO_PROXY": "a.example, b.example"}
    options = sink_options(ObserverSettings(egress_proxy=setting), routes, environ)
    proxy = options.proxy or Proxy()
    assert getattr(proxy.for_url(URL("https://c.example")), "host", None) == used
    assert bool(proxy.for_url(URL("https://b.example"))) == bool(setting)


@pytest.mark.parametrize(
    "url",
    ["socks5://me:hunter2@proxy", "http://me:hunter2/x@proxy", "http://me:1234/hunter2@proxy"],
)
def test_a_bad_proxy_is_refused_without_its_password(tmp_path, url):
    settings = ObserverSettings(egress_proxy=url)
    with pytest.raises(InvalidInput, match="egress-proxy is not a URL") as refusal:
        sink_options(settings, routes_from(tmp_path, "receivers: []"), {})
    assert "hunter2" not in f"{refusal.value}{settings!r}"
