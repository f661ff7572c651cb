"""A real `oarlock ui` process."""

import json
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from oarlock_cli.console.addresses import url
from tests.support.cli.user import OARLOCK


class Console:
    """Runs inside `with`. `address` has the secret, and `origin` is its scheme, host and port."""

    def __init__(self, user, *flags, program=OARLOCK, cwd=None):
        self._command = [program, "ui", "--no-browser", "--port", "0", "-o", "json", *flags]
        self._environment, self._cwd = user.environment, cwd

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

    def get(self, path, **query):
        """The text at this address, with no browser. A failure raises HTTPError."""
        opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        secret = parse_qs(urlsplit(self.address).query)["secret"][0]
        with opener.open(self.url(path, secret=secret, **query), timeout=200) as answer:
            return answer.read().decode()

    def errors(self):
        """What it has written to stderr, where the traceback of a bug goes."""
        return Path(self._stderr.name).read_text()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()
