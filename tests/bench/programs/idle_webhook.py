"""A webhook that admits everything unchanged: `ADDRESS TLS_DIR`."""

import ssl
import sys

import msgspec
import uvloop
from aiohttp import web


async def admit(request: web.Request) -> web.Response:
    review = msgspec.json.decode(await request.read())
    review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
    return web.Response(body=msgspec.json.encode(review), content_type="application/json")


if __name__ == "__main__":
    address, directory = sys.argv[1:]
    host, _, port = address.rpartition(":")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(f"{directory}/tls.crt", f"{directory}/tls.key")
    app = web.Application()
    app.router.add_post("/", admit)
    web.run_app(
        app,
        host=host,
        port=int(port),
        ssl_context=tls,
        access_log=None,
        print=lambda _: print("listening", flush=True),
        loop=uvloop.new_event_loop(),
    )
