"""`python -m oarlock_issuer [--SETTING VALUE ...]` runs the issuer."""

import sys

from oarlock.runtime.process import run_process
from oarlock_issuer.issuer import run_issuer
from oarlock_issuer.settings import IssuerSettings

run_process("issuer", IssuerSettings, run_issuer, sys.argv[1:])
