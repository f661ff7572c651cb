"""The issuer's decisions, over simulated years."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.x509 import verification

from oarlock.errors import InvalidInput
from oarlock.host.settings_loader import load_settings
from oarlock_issuer.certificates import issue, new_authority
from oarlock_issuer.rotation import Authorities, advance, server_files
from oarlock_issuer.settings import IssuerSettings

START = datetime(2030, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
HOST = "oarlock-gateway.oarlock-system.svc"
SETTINGS = IssuerSettings(
    authority_lifetime="1440h", certificate_lifetime="240h", trust_delay="48h"
)


def history(days, publishes=True):
    """A server's Secret on each day, with the CA's passing through its own Secret."""
    stored, files = {}, {}
    for now in (START + day * DAY for day in days):
        authorities = advance(Authorities.parse(stored), now, SETTINGS)
        files, _ = server_files(files, [HOST], authorities, now, SETTINGS)
        if publishes and not authorities.published:
            authorities = replace(authorities, published=now)
        stored = authorities.files()
        yield now, files


def verify(server, client, now):
    trusted = verification.Store(x509.load_pem_x509_certificates(client["ca.crt"]))
    verifier = verification.PolicyBuilder().store(trusted).time(now)
    certificate = x509.load_pem_x509_certificate(server["tls.crt"])
    verifier.build_server_verifier(x509.DNSName(HOST)).verify(certificate, [])


def test_pods_whose_files_lag_by_the_trust_delay_always_trust_each_other():
    days = list(history(range(200)))
    for index in range(2, len(days)):
        now, views = days[index][0], [files for _, files in days[index - 2 : index + 1]]
        for server, client in itertools.product(views, views):
            verify(server, client, now)
    bundles = [x509.load_pem_x509_certificates(files["ca.crt"]) for _, files in days]
    assert len({authority for bundle in bundles for authority in bundle}) == 7
    assert [len(bundle) for bundle in bundles[29:36]] == [1, 2, 2, 2, 2, 1, 1]


def test_a_certificate_is_kept_for_half_its_life():
    certificates = [files["tls.crt"] for _, files in history(range(11))]
    assert [len(list(same)) for _, same in itertools.groupby(certificates)] == [5, 5, 1]


def test_a_step_that_is_never_published_waits_but_lets_nothing_expire():
    days = list(history(range(200), publishes=False))
    signers = [x509.load_pem_x509_certificate(files["tls.crt"]).issuer for _, files in days]
    assert signers[0] == signers[57] != signers[58]
    for now, files in days:
        verify(files, files, now)


@pytest.mark.parametrize("days", [(0, 1000), (0, 30, 70), (0, 30, 1000)])
def test_the_issuer_recovers_from_a_long_absence(days):
    *_, (now, files) = history(days)
    verify(files, files, now)


def test_a_damaged_or_foreign_secret_is_replaced():
    authorities = advance(None, START, SETTINGS)
    good, _ = server_files({}, [HOST], authorities, START, SETTINGS)
    foreign = issue(new_authority(START, DAY), [HOST], START, DAY)
    misnamed = issue(authorities.signer, ["other"], START, DAY)
    for damage in (
        {"tls.crt": b"\xff"},
        {"tls.key": b""},
        {"tls.key": foreign.key_pem},
        {"tls.crt": foreign.certificate_pem, "tls.key": foreign.key_pem},
        {"tls.crt": misnamed.certificate_pem, "tls.key": misnamed.key_pem},
    ):
        files, _ = server_files(good | damage, [HOST], authorities, START, SETTINGS)
        verify(files, good, START)
        assert files["tls.key"] not in (good["tls.key"], *damage.values())


def test_a_shorter_lifetime_takes_effect_on_what_exists():
    authorities = advance(None, START, IssuerSettings())
    assert not advance(authorities, START + 30 * DAY, IssuerSettings()).successor
    assert advance(authorities, START + 30 * DAY, SETTINGS).successor


@pytest.mark.parametrize(
    "flag", ["--authority-lifetime=1h", "--trust-delay=9000h", "--certificate-lifetime=20s"]
)
def test_lifetimes_that_leave_no_time_to_rotate_are_refused(flag):
    with pytest.raises(InvalidInput, match="must be at least"):
        load_settings(IssuerSettings, [flag], {})
