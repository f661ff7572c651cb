"""`python -m oarlock NAME [--SETTING VALUE ...]` runs one controller."""

import sys

from oarlock.errors import InvalidInput
from oarlock.runtime.process import fail
from oarlock.runtime.serving import find_controller, serve

if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
    fail(InvalidInput("name a controller: python -m oarlock NAME [--SETTING VALUE ...]"))
try:
    controller = find_controller(sys.argv[1])
except InvalidInput as error:
    fail(error)
serve(controller, sys.argv[2:])
