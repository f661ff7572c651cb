"""`python -m oarlock_gateway [--SETTING VALUE ...]` runs a gateway."""

import sys

from oarlock.runtime.process import run_process
from oarlock_gateway.serving import run_gateway
from oarlock_gateway.settings import GatewaySettings

run_process("gateway", GatewaySettings, run_gateway, sys.argv[1:])
