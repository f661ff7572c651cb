"""`python -m oarlock.sandbox.custom.reloaded TARGET NUMBER [--SETTING=VALUE ...]`.

It serves a controller under a version that ends in the number of the reload. A gateway queues every
key when a controller's description changes, so the new code meets each existing object at once.
"""

import sys

from oarlock.runtime.serving import find_controller, serve

if __name__ == "__main__":
    target, number, *flags = sys.argv[1:]
    controller = find_controller(target)
    controller.version = f"{controller.version}+reload.{number}"
    serve(controller, flags)
