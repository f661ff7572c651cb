"""For each kubeconfig, Oarlock and the real kubectl reach the same server as the same user."""

import asyncio
import json
import subprocess

import pytest
import yaml

from oarlock.errors import OarlockError
from oarlock.kube import Kube
from oarlock.sandbox import tools
from tests.integration.sdk.kube.servers import BEHIND_PROXY, issue

DEV = {"server": "dev", "path": "/who", "authorization": "Bearer dev", "certificate": "", "as": []}
PROD = {"server": "prod", "authorization": "Bearer prod"}
HOLDER = {"authorization": "", "certificate": "holder"}


@pytest.fixture(scope="module")
def kubectl():
    program = tools.ensure("kubectl")

    def run(**flags):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        command = [program, *arguments, "get", "--raw", "/who"]
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=120)

    return run


def oarlock(**flags):
    async def ask():
        kube = await Kube.connect(**flags)
        try:
            return json.loads(await kube.transport.request("GET", "/who"))
        finally:
            await kube.close()

    return asyncio.run(ask())


@pytest.fixture
def both_reach(kubectl):
    def check(expected=None, **flags):
        result = kubectl(**flags)
        assert not result.returncode, result.stderr
        assert oarlock(**flags) == json.loads(result.stdout) == DEV | (expected or {})

    return check


@pytest.fixture
def both_refuse(kubectl):
    def check(cause, **flags):
        assert kubectl(**flags).returncode
        with pytest.raises(OarlockError, match=cause):
            oarlock(**flags)

    return check


def test_the_first_file_to_set_the_current_context_wins(home, both_reach):
    dev, prod = (home.kubeconfig(name, file=name) for name in ("dev", "prod"))
    home.use(dev, prod)
    both_reach()
    both_reach(PROD, context="prod")
    home.use(home.kubeconfig(file="dev", **{"current-context": ""}), prod)
    both_reach(PROD)


def test_the_first_file_gives_the_whole_of_a_named_entry(home, both_reach):
    elsewhere = {"server": home.servers.url("prod")}
    second = home.kubeconfig(file="second", cluster=elsewhere, user={"token": "t", "as": "root"})
    home.use(home.kubeconfig(file="first"), second)
    both_reach()


def test_empty_and_missing_files_in_the_list_are_passed_over(home, both_reach):
    nulls = home.write("nulls", "apiVersion: v1\nkind: Config\nclusters: null\nusers:\n")
    empty, comment = home.write("empty", ""), home.write("comment", "# nothing yet\n")
    home.use("", empty, home.path / "missing", comment, nulls, home.kubeconfig(file="dev"))
    both_reach()


def test_the_flag_beats_the_variable_which_beats_the_home_directory(home, both_reach):
    dev = home.kubeconfig()
    both_reach()
    home.use(home.kubeconfig("prod", file="prod"))
    both_reach(PROD)
    both_reach(kubeconfig=dev)


def test_inside_a_pod_a_kubeconfig_wins(home, both_reach, both_refuse):
    home.enter_pod()
    both_refuse("no kubeconfig .* to hold the context staging", context="staging")
    home.kubeconfig()
    both_reach()
    both_reach(context="dev")
    both_refuse("has no context 'staging': it has dev", context="staging")


def test_with_no_kubeconfig_a_pod_uses_its_account(home):
    home.enter_pod()
    home.use(home.path / "missing", home.write("empty", ""))
    assert oarlock() == DEV | {"server": "pod", "authorization": "Bearer pod"}


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda config: json.dumps(config, indent="\t"), id="JSON with tabs"),
        pytest.param(lambda config: yaml.dump(config).replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda config: yaml.dump(config).encode("utf-8-sig"), id="a byte order mark"),
        pytest.param(lambda config: yaml.dump(config).encode("utf-16"), id="PowerShell's UTF-16"),
        pytest.param(lambda config: f"---\n{yaml.dump(config)}---\n", id="document marks"),
        pytest.param(
            lambda config: (
                yaml.dump(config)
                .replace("name: dev", "name: 2026-01-31")
                .replace("context: dev", "context: 2026-01-31")
                .replace("cluster: dev", "cluster: 2026-01-31")
                .replace("user: dev", "user: 2026-01-31")
            ),
            id="a date for a name",
        ),
    ],
)
def test_however_the_file_was_saved(home, both_reach, saved):
    home.write(".kube/config", saved(home.config()))
    both_reach()


def test_an_intermediate_authority_is_a_trust_anchor(home, both_reach):
    authority = home.data(home.servers.intermediate.certificate_pem)
    home.kubeconfig(cluster={"certificate-authority-data": authority})
    both_reach()


def test_the_server_is_verified_unless_the_file_says_not_to(home, both_reach, both_refuse):
    stranger = home.data(issue("stranger", authority=True).certificate_pem)
    home.kubeconfig(cluster={"certificate-authority-data": stranger})
    both_refuse("certificate verify failed")
    home.kubeconfig(cluster={"tls-server-name": "other.invalid"})
    both_refuse("other.invalid")
    home.kubeconfig(cluster={"insecure-skip-tls-verify": True})
    both_refuse("insecure-skip-tls-verify cannot go with a certificate-authority")
    home.kubeconfig(cluster={"insecure-skip-tls-verify": True, "certificate-authority-data": None})
    both_reach()


def test_files_are_found_from_the_kubeconfigs_directory(home, both_reach):
    home.write(".kube/ca.crt", home.servers.root.certificate_pem)
    home.write(".kube/tls.crt", home.servers.client.certificate_pem)
    home.write("tls.key", home.servers.client.key_pem)
    home.kubeconfig(
        cluster={"certificate-authority": "ca.crt", "certificate-authority-data": None},
        user={"client-certificate": "tls.crt", "client-key": "../tls.key"},
    )
    both_reach(HOLDER)


def test_a_client_certificate_may_be_inline(home, both_reach):
    certificate, key = home.servers.client.certificate_pem, home.servers.client.key_pem
    user = {"client-certificate-data": home.data(certificate), "client-key-data": home.data(key)}
    home.kubeconfig(user=user)
    both_reach(HOLDER)


def test_a_token_file_beats_a_token(home, both_reach):
    home.kubeconfig(user={"token": "dev", "tokenFile": "token"})
    both_reach()
    home.write(".kube/token", "from-the-file\r\n")
    both_reach({"authorization": "Bearer from-the-file"})


def test_a_name_and_a_password(home, both_reach):
    home.kubeconfig(user={"username": "a", "password": "b"})
    both_reach({"authorization": "Basic YTpi"})


def test_impersonation(home, both_reach, both_refuse):
    others = {"as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.com/k": ["1", "2"]}}
    home.kubeconfig(user={"token": "dev", "as": "viewer", **others})
    headers = ["extra-acme.com%2fk: 1", "extra-acme.com%2fk: 2", "group: a", "group: b", "uid: 7"]
    both_reach({"as": [f"impersonate-{header}" for header in (*headers, "user: viewer")]})
    home.kubeconfig(user={"token": "dev", **others})
    both_refuse("need `as`")


def test_a_plugin_is_found_from_the_kubeconfigs_directory_and_gets_what_it_is_given(
    home, both_reach
):
    code = "status = {'token': sys.argv[1] + os.environ['WORD'] + str(info['spec'])}"
    given = {"command": "./plugin", "args": ["a"], "env": [{"name": "WORD", "value": "b"}]}
    home.kubeconfig(user=home.plugin(code, **given))
    both_reach({"authorization": "Bearer ab{'interactive': False}"})


def test_a_plugin_may_ask_about_the_cluster(home, both_reach):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    code = "status = {'token': json.dumps(info['spec']['cluster'], sort_keys=True)}"
    user = home.plugin(code, provideClusterInfo=True)
    home.kubeconfig(cluster={"extensions": [extension]}, user=user)
    cluster = home.config(cluster={"config": {"audience": "x"}})["clusters"][0]["cluster"]
    both_reach({"authorization": f"Bearer {json.dumps(cluster, sort_keys=True)}"})


def test_a_plugin_may_give_a_certificate(home, both_reach):
    pair = home.servers.client
    status = {"clientCertificateData": pair.certificate_pem, "clientKeyData": pair.key_pem}
    home.kubeconfig(user=home.plugin(f"status = {status}"))
    both_reach(HOLDER)


def test_a_token_beside_a_plugin_wins(home, both_reach):
    home.kubeconfig(user={"token": "dev", **home.plugin("sys.exit(1)")})
    both_reach()


@pytest.mark.parametrize(
    ("code", "options", "cause"),
    [
        ("sys.exit('run sso login')", {}, "plugin exited with 1: run sso login"),
        ("sys.exit(print('hello'))", {}, "printed no ExecCredential"),
        ("status = {}", {}, "neither a token nor a certificate"),
        ("status = {'token': 't'}; info['apiVersion'] += 'beta1'", {}, "answered in .*v1beta1"),
        ("", {"command": "no-such-plugin", "installHint": "Get it\nhere."}, "Get it here."),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
def test_a_plugin_that_fails_stops_everything(home, both_refuse, code, options, cause):
    home.kubeconfig(user=home.plugin(code, **options))
    both_refuse(cause)


def test_an_oidc_token_is_used_while_it_lasts(home, both_reach, both_refuse):
    def log_in(token):
        config = {"idp-issuer-url": home.servers.url("prod"), "client-id": "c", "id-token": token}
        home.kubeconfig(user={"auth-provider": {"name": "oidc", "config": config}})

    log_in(token := home.id_token(2**40 // 8))
    both_reach({"authorization": f"Bearer {token}"})
    log_in(home.id_token(1))
    both_refuse("has expired: run any kubectl command")


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy"])
def test_the_proxy_of_the_environment(home, both_reach, variable):
    home.setenv(variable, home.servers.http_proxy.removeprefix("http://"))
    home.kubeconfig()
    both_reach()
    assert not home.servers.proxied, "loopback is never proxied"
    home.kubeconfig(cluster={"server": f"https://{BEHIND_PROXY}"})
    both_reach()
    assert home.servers.proxied == [("http", BEHIND_PROXY)] * 2


@pytest.mark.parametrize("protocol", ["http", "socks"])
def test_the_proxy_of_the_cluster(home, both_reach, both_refuse, protocol):
    home.setenv("NO_PROXY", "*")
    proxy = {"proxy-url": getattr(home.servers, f"{protocol}_proxy")}
    home.kubeconfig(cluster={"server": f"https://{BEHIND_PROXY}", **proxy})
    both_reach()
    assert home.servers.proxied == [(protocol, BEHIND_PROXY)] * 2
    alias = {"server": "https://alias.invalid", **proxy}
    home.kubeconfig(cluster=alias)
    both_refuse("alias.invalid")
    home.kubeconfig(cluster={**alias, "tls-server-name": BEHIND_PROXY})
    both_reach()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cluster": {"proxy-url": "ftp://user:secret@host"}}, "proxy-url is not a URL that"),
        ({"cluster": {"certificate-authority": "config"}}, "are both set"),
        ({"cluster": {"certificate-authority-data": "YWJj"}}, "holds no PEM certificate"),
        ({"cluster": {"certificate-authority-data": "a"}}, "is not base64"),
        ({"user": {"tokenFile": "missing"}}, "cannot read the tokenFile .*missing: No such"),
        ({"user": {"client-certificate-data": "YWJj"}}, "not a PEM pair"),
        ({"user": {"as-groups": "a"}}, r"Expected `array`, got `str` .*as-groups"),
        ({"user": {"auth-provider": {"name": "gcp"}}}, "gcp is no longer supported"),
        ({"context": {"user": "gone"}}, "has no user 'gone': it has dev"),
        ({"current-context": "gone"}, "has no context 'gone'"),
        ({"users": [{"name": "dev", "user": {}}] * 2}, "uses the name 'dev' twice"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(home, both_refuse, options, cause):
    home.kubeconfig(**options)
    both_refuse(cause)


def test_a_file_that_is_not_yaml_is_refused_without_quoting_its_secrets(home, both_refuse):
    home.write(".kube/config", "users:\n- user:\n    token: secret: x\n")
    both_refuse(r"config is malformed: (?!.*secret).* line 3")
