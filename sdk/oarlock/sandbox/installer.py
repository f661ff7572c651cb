"""`python -m oarlock.sandbox.installer SPEC PREFIX CACHE` installs one conda-forge package."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

from oarlock.errors import one_line


async def install(package: str, prefix: Path, cache: Path) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        [package],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:  # rattler's errors share no base class
        print(one_line(" ".join(str(error).split()), 300), flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can outlive the interpreter, and crash its shutdown
