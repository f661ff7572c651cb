"""A controller with a Secret, a credential and an input. `data.mode` says what it does."""

import asyncio
import base64
import hashlib
from datetime import timedelta
from pathlib import Path

from pydantic import SecretStr

from oarlock import Controller, Done, Root, ServiceSettings
from oarlock.keys import CONFIG_MAP, SECRET, SERVICE
from oarlock.settings import Duration


class MailerSettings(ServiceSettings):
    greeting: str = "Hello"
    interval: Duration = timedelta(minutes=1)
    login: SecretStr = SecretStr("")
    spool: Path = Path("/var/spool/mailer")


def config_map(name, namespace="shop", labels=None, **data):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def secret(name, namespace="shop", **data):
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return config_map(name, namespace, **encoded) | {"kind": "Secret"}


class Mailer(Controller[MailerSettings]):
    name = "mailer"
    main_kind = CONFIG_MAP
    settings_type = MailerSettings
    roots = (Root(CONFIG_MAP, selector="mailer=queued"),)

    async def reconcile(self, ctx):
        own = await ctx.object()
        return await getattr(self, own["data"]["mode"])(ctx, own) if own else Done("gone")

    async def greet(self, ctx, own):
        people, _ = await asyncio.gather(
            ctx.list(CONFIG_MAP, selector={"role": "person"}), ctx.get(SERVICE, "relay")
        )
        sent = await ctx.input("the letters sent", int, self.letters_sent)
        names = ", ".join(person["metadata"]["name"] for person in people)
        data = {"text": self.text(names), "number": str(sent + 1), "date": ctx.now.isoformat()}
        await ctx.create(config_map("letter", ctx.key.namespace, **data), reason="write the letter")
        return Done(requeue_after=self.settings.interval)

    def letters_sent(self):
        return 41

    def text(self, names):
        return f"{self.settings.greeting}, {names}"

    async def copy(self, ctx, own):
        password = await password_of(ctx)
        wanted = {"url": f"smtp://me:{password}@relay"}
        current = await ctx.get(CONFIG_MAP, "client")
        if current and current["data"] == wanted:
            return Done(f"it has {password}")
        await ctx.create(
            config_map("client", ctx.key.namespace, **wanted), reason=f"use {password}"
        )
        await ctx.create(secret("copy", ctx.key.namespace, password=password), reason="copy it")
        return None

    async def derive(self, ctx, own):
        password = await password_of(ctx)
        data = {"loud": password.upper(), "hash": hashlib.sha256(password.encode()).hexdigest()}
        await ctx.patch(own, {"data": data}, reason=password[::-1])

    async def follow(self, ctx, own):
        await ctx.get(CONFIG_MAP, (await password_of(ctx))[::-1])

    async def invent(self, ctx, own):
        await ctx.create(secret("new", ctx.key.namespace, password="a-new-password"), reason="new")
        return Done(f"logged in with {self.settings.login.get_secret_value()}: a-new-password")


async def password_of(ctx):
    return base64.b64decode((await ctx.get(SECRET, "smtp"))["data"]["password"]).decode()
