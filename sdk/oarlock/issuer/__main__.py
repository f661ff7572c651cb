"""`python -m oarlock.issuer [--SETTING VALUE ...]` runs the issuer."""

import sys

from oarlock.issuer.running import run_issuer
from oarlock.issuer.settings import IssuerSettings
from oarlock.process import run_process

run_process("issuer", IssuerSettings, run_issuer, sys.argv[1:])
