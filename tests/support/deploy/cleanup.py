"""Running `oarlock cleanup`."""

import subprocess
import sys
from pathlib import Path


def cleanup(kubeconfig, *arguments):
    command = [Path(sys.executable).with_name("oarlock"), "cleanup", *arguments]
    flags = ["--kubeconfig", kubeconfig]
    return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=120)
