"""Who is let in, over real HTTP on loopback."""

import asyncio
import re

import pytest

from oarlock_cli.console.visit import Action, Redirect
from tests.support.console.in_process import served

LET_IN = 303
"""The one page here answers with a redirect."""


async def page(_):
    return Redirect("/shown")


@pytest.fixture
async def stranger():
    async with served({"/": page}, {"act": Action(page, page)}) as client:
        yield client


@pytest.fixture
async def client(stranger):
    await stranger.enter()
    return stranger


async def test_the_secret_becomes_a_cookie_and_leaves_the_address(stranger):
    answer = await stranger.get(f"/history?namespace=shop&secret={stranger.secret}&name=a%26b")
    assert answer.headers["Location"] == "/history?namespace=shop&name=a%26b"
    cookie = answer.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert stranger.secret not in cookie
    assert (await stranger.get("/")).headers["Location"] == "/shown"


@pytest.mark.parametrize("path", ["/", "/nothing", "/actions/act", "/?secret=", "/?secret=%C3%A9"])
async def test_a_stranger_is_told_what_to_do_and_nothing_of_the_cluster(stranger, path):
    answer = await stranger.get(path)
    assert answer.status == 401
    assert "Open the address from your terminal" in answer.text
    assert "production" not in answer.text
    assert "Set-Cookie" not in answer.headers


async def test_a_stranger_gets_the_files_of_that_page(stranger):
    files = re.findall(r'"(/static/[^"]+)"', (await stranger.get("/")).text)
    assert {(await stranger.get(file)).status for file in files} == {200}


async def test_the_secret_is_no_cookie_and_allows_no_write(stranger):
    cookie = {"Cookie": f"oarlock-{stranger.port}={stranger.secret}"}
    assert (await stranger.get("/", cookie)).status == 401
    assert (await stranger.post(f"/actions/act?secret={stranger.secret}")).status == 401


async def test_a_bookmark_with_an_old_secret_works_for_one_who_has_the_cookie(client):
    assert (await client.get("/?secret=old")).headers["Location"] == "/"


async def test_two_consoles_keep_their_own_cookies(client):
    async with served({"/": page}, jar=client.http.cookie_jar) as other:
        assert (await other.get("/")).status == 401
        await other.enter()
        assert [(await each.get("/")).status for each in (client, other)] == [LET_IN, LET_IN]


async def test_other_programs_cookies_do_no_harm(client):
    client.http.cookie_jar.update_cookies({f"other{n}": "x" * 4000 for n in range(5)})
    assert (await client.get("/")).status == LET_IN


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"])
async def test_a_tunnel_may_have_another_port(stranger, host):
    await stranger.get(f"/?secret={stranger.secret}", {"Host": host})
    answer = await stranger.post("/", headers={"Host": host, "Origin": f"http://{host}"})
    assert answer.status == LET_IN


@pytest.mark.parametrize(
    "host", ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "a@localhost", ""]
)
async def test_a_foreign_host_is_refused_even_with_the_secret(client, host):
    for path in ("/", f"/?secret={client.secret}", "/static/icon.svg"):
        assert (await client.get(path, {"Host": host})).status == 421


def fetched(site, destination):
    return {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": destination}


REQUESTS = {
    "a typed address": ("GET", fetched("none", "document"), LET_IN),
    "a refresh": ("GET", fetched("same-origin", "empty"), LET_IN),
    "a link from a runbook": ("GET", fetched("cross-site", "document"), LET_IN),
    "a frame on another local port": ("GET", fetched("same-site", "iframe"), 403),
    "an image on another site": ("GET", fetched("cross-site", "image"), 403),
    "a read from another local port": ("GET", {"Origin": "http://127.0.0.1:1"}, 403),
    "its own form": ("POST", {"Origin": "http://127.0.0.1:{port}"}, LET_IN),
    "a form with no origin": ("POST", {}, 403),
    "a form with a hidden origin": ("POST", {"Origin": "null"}, 403),
    "a form on another local port": ("POST", {"Origin": "http://127.0.0.1:1"}, 403),
    "a form under another name": ("POST", {"Origin": "http://localhost:{port}"}, 403),
    "a form on another site": ("POST", {"Origin": "https://example.com"}, 403),
}


@pytest.mark.parametrize(("method", "headers", "status"), REQUESTS.values(), ids=REQUESTS)
async def test_only_its_own_pages_may_ask(client, method, headers, status):
    headers = {name: value.format(port=client.port) for name, value in headers.items()}
    assert (await client.request(method, "/", headers)).status == status


@pytest.mark.parametrize("path", ["//example.com/", "///example.com", "/\\example.com", "/%09/x"])
async def test_no_redirect_leaves_the_console(client, path):
    location = (await client.get(f"{path}?secret={client.secret}")).headers["Location"]
    assert re.fullmatch(r"/([^/\\\s]\S*)?", location)


@pytest.mark.parametrize("name", ["../guard.py", "%2e%2e/guard.py", "", "style", "%00", "x" * 300])
async def test_only_static_files_are_served_as_such(stranger, name):
    answer = await stranger.get(f"/static/{name}")
    assert answer.status == 404
    assert "production" not in answer.text


@pytest.mark.parametrize("path", ["/", "/nothing", "/static/icon.svg"])
async def test_every_answer_has_the_strict_headers(client, path):
    headers = (await client.get(path)).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Referrer-Policy"] == "same-origin"
    assert headers["Cache-Control"] == ("no-cache" if "static" in path else "no-store")


async def test_a_malformed_request_does_not_put_the_secret_in_a_log(stranger, caplog, capsys):
    reader, writer = await asyncio.open_connection("127.0.0.1", stranger.port)
    writer.write(f"GET /?secret={stranger.secret} HTTP/one\r\n\r\n".encode())
    assert b" 400 " in await reader.readline()
    writer.close()
    assert stranger.secret not in caplog.text + str(capsys.readouterr())
