"""The address rules are tested as decisions. Only this file's own server is ever dialled."""

import gzip

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from pydantic import TypeAdapter, ValidationError
from yarl import URL

from oarlock.outbound import (
    AddressClass,
    EgressDenied,
    GuardedResolver,
    Hosts,
    Outbound,
    Policy,
    ReplyTooLarge,
    classify,
    read_capped,
    url_as_written,
)

LINK_LOCAL, LOOPBACK, PRIVATE = AddressClass
PUBLIC_ONLY = frozenset(AddressClass)

ADDRESSES = {
    "link-local": ("169.254.1.1", LINK_LOCAL),
    "link-local IPv6 with a zone": ("fe80::1%eth0", LINK_LOCAL),
    "metadata inside a private range": ("fd00:ec2::254", LINK_LOCAL),
    "IPv4-mapped": ("::ffff:169.254.1.1", LINK_LOCAL),
    "NAT64": ("64:ff9b::a9fe:101", LINK_LOCAL),
    "6to4": ("2002:a00:1::", PRIVATE),
    "loopback": ("127.8.9.1", LOOPBACK),
    "loopback IPv6": ("::1", LOOPBACK),
    "unspecified": ("0.0.0.0", LOOPBACK),
    "unspecified IPv6": ("::", LOOPBACK),
    "private": ("10.1.2.3", PRIVATE),
    "carrier-grade NAT": ("100.64.0.1", PRIVATE),
    "unique local": ("fd12::1", PRIVATE),
    "multicast": ("224.0.0.1", PRIVATE),
    "public": ("93.184.215.14", None),
    "public through NAT64": ("64:ff9b::5db8:d70e", None),
}


@pytest.mark.parametrize(("address", "wanted"), ADDRESSES.values(), ids=ADDRESSES)
def test_addresses_are_classified(address, wanted):
    assert classify(address) == wanted


URLS = {
    "any name without a list": ((), "https://a.example/", ""),
    "a private literal": ((), "https://10.0.0.1/", "private address"),
    "a mapped literal": ((), "https://[::ffff:7f00:1]/", "loopback address"),
    "a literal as one number": ((), "https://2130706433/", "usual form"),
    "another scheme": ((), "ftp://a.example/", "not an http or https"),
    "a host off the list": (("a.example",), "https://b.example/", "not on the"),
    "case and a final dot": (("a.example",), "https://A.example./", ""),
    "a subdomain": (("*.example",), "https://a.b.example/", ""),
    "a mere suffix": (("*.a.example",), "https://evila.example/", "not on the"),
    "a named literal": (("10.0.0.1:5000",), "https://10.0.0.1:5000/", ""),
    "a named IPv6 literal": (("[::1]:5000",), "https://[::1]:5000/", ""),
    "another port of a named host": (("10.0.0.1:5000",), "https://10.0.0.1/", "not on the"),
    "a star names no host": (("*",), "https://10.0.0.1/", "private address"),
}


@pytest.mark.parametrize(("hosts", "url", "refusal"), URLS.values(), ids=URLS)
@pytest.mark.parametrize("parse", [URL, url_as_written])
def test_urls_are_checked_before_resolution(parse, hosts, url, refusal):
    policy = Policy(PUBLIC_ONLY, hosts)
    if refusal:
        with pytest.raises(EgressDenied, match=refusal):
            policy.check_url(parse(url))
    else:
        policy.check_url(parse(url))


AUTHORITIES = {
    "capitals": "HTTPS://A.Example:443/",
    "a name outside ASCII": "https://bücher.example/",
    "wide digits": "https://\uff11\uff10.0.0.1/",
    "a long IPv6 literal": "https://[0:0:0:0:0:ffff:a00:1]:8443/",
    "a zone": "https://[fe80::1%25eth0]/",
    "a login": "https://me:p%40ss%2F@a.example/",
    "another host in the path and query": "https://a.example//b.example/@c.example?@d.example",
    "another host in the fragment": "https://a.example#@b.example",
}


@pytest.mark.parametrize("text", AUTHORITIES.values(), ids=AUTHORITIES)
def test_keeping_the_spelling_changes_no_destination(text):
    for part in ("scheme", "raw_host", "port", "user", "password"):
        assert getattr(url_as_written(text), part) == getattr(URL(text), part)


def test_a_relative_reference_keeps_its_spelling():
    moved = url_as_written("https://a.example/v2/x").join(url_as_written("/b%7e?sig=a%2Fb%3d"))
    assert str(moved) == "https://a.example/b%7e?sig=a%2Fb%3d"


class Answers:
    def __init__(self, *addresses):
        self.addresses = addresses

    async def resolve(self, host, port, family):
        return [{"host": address} for address in self.addresses]


async def test_one_refused_address_among_a_names_answers_refuses_it():
    answers = Answers("93.184.215.14", "10.0.0.1")
    assert len(await GuardedResolver(Policy(), answers).resolve("a.example", 443)) == 2
    named = Policy(PUBLIC_ONLY, ["a.example"])
    assert len(await GuardedResolver(named, answers).resolve("a.example", 443)) == 2
    with pytest.raises(EgressDenied, match="private address"):
        await GuardedResolver(Policy(PUBLIC_ONLY, ["*.example"]), answers).resolve("a.example", 443)


def test_an_allow_list_is_read_from_text_and_a_url_in_it_is_refused():
    assert TypeAdapter(Hosts).validate_python("A.example, *.b:80") == ("a.example", "*.b:80")
    with pytest.raises(ValidationError, match="is not a host such as"):
        TypeAdapter(Hosts).validate_python("https://a.example")


@pytest.fixture
async def server():
    async def answer(request):
        served.paths.append(request.raw_path)
        if request.path == "/moved":
            raise web.HTTPFound("/")
        return web.Response(body=gzip.compress(b"x" * 1000), headers={"Content-Encoding": "gzip"})

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app) as served:
        served.paths = []
        yield served


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_a_refused_host_gets_no_request(server, host):
    client = Outbound(Policy(PUBLIC_ONLY))
    with pytest.raises(EgressDenied, match="loopback"):
        async with client.request("GET", f"http://{host}:{server.port}/"):
            pass
    await client.close()
    assert server.paths == []


async def test_redirects_and_proxies_are_not_followed_and_replies_are_capped(server, monkeypatch):
    client = Outbound(Policy())
    async with TestServer(web.Application()) as proxy:
        monkeypatch.setenv("http_proxy", str(proxy.make_url("")))
        async with client.request("GET", server.make_url("/moved")) as response:
            assert response.status == 302
    async with client.request("GET", server.make_url("/fits")) as response:
        assert len(await read_capped(response, 1000)) == 1000
    async with client.request("GET", server.make_url("/large")) as response:
        with pytest.raises(ReplyTooLarge):
            await read_capped(response, 999)
    await client.close()
    assert server.paths == ["/moved", "/fits", "/large"]


TARGETS = {
    "escaped slashes": ("/in?scope=%2Fevents&sig=ab%2Fcd", None),
    "needless and lower-case escapes": ("/%7euser/a%2fb%3A?k=%7E%3d+%20", None),
    "dots and doubled slashes": ("/a/../b//./c", None),
    "a bare query": ("/?a[]=1;b|{c}&&d&e=100%", None),
    "what a request line cannot hold": (
        "/a b/é/5%?q=c d&é#end",
        "/a%20b/%C3%A9/5%25?q=c%20d&%C3%A9",
    ),
    "a line break": ("/a\r\nX-Other: 1?\x00", "/aX-Other:%201?%00"),
}


@pytest.mark.parametrize(("written", "sent"), TARGETS.values(), ids=TARGETS)
async def test_a_url_is_sent_as_written(server, written, sent):
    client, text = Outbound(Policy()), f"http://me:secret@127.0.0.1:{server.port}{written}"
    for url in (text, url_as_written(text)):
        async with client.request("GET", url):
            pass
    await client.close()
    assert server.paths == [sent or written] * 2
