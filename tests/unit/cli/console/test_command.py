"""`oarlock ui` as a process, with no cluster."""

import re
import signal
import socket
import stat
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.error import HTTPError

import pytest

from oarlock.testing import eventually
from tests.support.cli.user import OARLOCK, User
from tests.support.console.process import Console

pytestmark = pytest.mark.slow


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        told = User().is_told(2, "ui", "--port", port)
    assert f"cannot listen on 127.0.0.1:{port} (--port): Address already in use" in told


def test_the_help_says_that_all_namespaces_are_shown():
    assert "Unset means all namespaces." in User().sees("ui", "--help")


def test_a_context_that_does_not_exist_is_refused_at_once():
    assert "kubectl config get-contexts" in User().is_told(2, "ui", "--context", "nowhere")


def test_with_no_kubeconfig_it_starts_and_explains():
    with Console(User(), "-n", "shop") as console:
        assert "namespace=shop" in console.address
        assert "oarlock up" in console.get("/", 503)


def test_ctrl_c_does_not_wait_for_a_read_that_hangs():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        ThreadPoolExecutor() as threads,
        Console(User(), "--gateway", f"127.0.0.1:{silent.getsockname()[1]}") as console,
    ):
        reading = threads.submit(console.get, "/")
        with silent.accept()[0]:
            console.process.send_signal(signal.SIGINT)
            assert console.process.wait() == 0
        # Had the console waited for the call, it would have answered with an error page.
        assert isinstance(reading.exception(), ConnectionError)


def test_other_commands_do_not_load_the_web_server():
    command = [sys.executable, "-X", "importtime", OARLOCK, "status"]
    loaded = subprocess.run(command, env=User().environment, capture_output=True, text=True).stderr
    assert "oarlock_cli.client.session" in loaded
    assert not re.search(r"jinja2|aiohttp\.web|oarlock_cli\.console", loaded)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_it_opens_a_browser_without_showing_it_the_secret_and_stops_cleanly(how, tmp_path):
    browser, arguments = tmp_path / "browser", tmp_path / "arguments"
    browser.write_text(f'#!/bin/sh\necho "$@" > {arguments}\n')
    browser.chmod(0o700)
    user = User(BROWSER=browser, HOME=tmp_path, SSH_CONNECTION="yes")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([OARLOCK, "ui", "--port", "0"], env=user.environment, **pipes) as process:
        try:
            given = eventually(lambda: arguments.exists() and arguments.read_text().strip())
            file = Path(given.removeprefix("file://"))
            assert stat.S_IMODE(file.stat().st_mode) == 0o600
            (address,) = re.findall(r'url=([^"]+)', file.read_text())
            assert address.partition("secret=")[2] not in given
            if how == signal.SIGINT:
                with pytest.raises(HTTPError, match="401"):  # it keeps no cookies
                    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address)
                eventually(lambda: not file.exists())
        finally:
            process.send_signal(how)
        output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    assert address in output
    assert "ssh -N -L" in output
    assert not file.exists()
