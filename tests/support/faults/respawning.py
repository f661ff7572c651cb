"""`python -m tests.support.faults.respawning PID_FILE CONTROLLER [--SETTING=VALUE ...]`

Serves a controller in a child process, and forks a new one whenever that dies of SIGKILL. The
imports are most of a start, and are done once, here. Nothing else passes from a child to the next.
"""

import ctypes
import gc
import os
import signal
import sys
from pathlib import Path

from oarlock.runtime.serving import find_controller, serve

_PR_SET_PDEATHSIG = 1


def main(pid_file, name, *arguments):
    controller = find_controller(name)
    gc.freeze()
    while child := os.fork():
        signal.signal(signal.SIGTERM, lambda *_, child=child: os.kill(child, signal.SIGTERM))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if code != -signal.SIGKILL:
            sys.exit(code)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    draft = Path(f"{pid_file}.new")
    draft.write_text(str(os.getpid()))
    draft.replace(pid_file)
    serve(controller, arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
