"""A real `oarlock ui` process."""

import json
import subprocess
import tempfile
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from oarlock_cli.console.addresses import url
from tests.support.cli.user import OARLOCK
from tests.support.console.pages import text_of


class Console:
    """Runs inside `with`. `address` has the secret, and `origin` is its scheme, host and port."""

    def __init__(self, user, *flags, program=OARLOCK, cwd=None):
        self._command = [program, "ui", "--no-browser", "--port", "0", "-o", "json", *flags]
        self._environment, self._cwd = user.environment, cwd
        self._cookies = CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self._cookies))

    def __enter__(self):
        self._stderr = tempfile.NamedTemporaryFile("a+")
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            cwd=self._cwd,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            text=True,
        )
        line = self.process.stdout.readline()
        assert line, self.errors()
        self.address = json.loads(line)["url"]
        self.port = urlsplit(self.address).port
        self.origin = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, failure, *_):
        with self._stderr, self.process:
            code, errors = self.stop(), self.errors()
        print(errors, end="")
        assert failure or (code, errors) == (0, ""), errors

    def url(self, path, **query):
        return self.origin + url(path, **query)

    def get(self, address, status=200):
        """The text at this address, with no browser. It must come with this status."""
        return self._fetch(address, None, status)

    def post(self, address, status=200, **fields):
        return self._fetch(address, urlencode(fields).encode(), status)

    def _fetch(self, address, body, status):
        if not self._cookies:
            secret = parse_qs(urlsplit(self.address).query)["secret"][0]
            self._opener.open(self.url("/static/icon.svg", secret=secret)).close()
        request = Request(self.origin + address, body, {"Origin": self.origin})
        try:
            answer = self._opener.open(request, timeout=200)
        except HTTPError as error:
            answer = error
        with answer:
            text = answer.read().decode()
        assert answer.status == status, (address, text_of(text))
        return text

    def errors(self):
        """What it has written to stderr, where the traceback of a bug goes."""
        return Path(self._stderr.name).read_text()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
