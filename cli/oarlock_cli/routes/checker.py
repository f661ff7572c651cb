"""Running the observer's own code on a routes file, in a process of its own."""

import asyncio
import contextlib
import io
import json
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from oarlock.errors import InvalidInput, OarlockError

Answer = dict[str, Any]

_PROGRAM = (sys.executable, "-P", "-m", "oarlock_observer.checking")


def read_file(name: str) -> dict[str, str]:
    """A file as a request gives it. The name `-` is stdin."""
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InvalidInput(f"cannot read {name}: {cause}") from None
    return {"name": "stdin" if name == "-" else name, "text": text}


async def ask(request: Mapping[str, object], history: AsyncIterator[str] | None = None) -> Answer:
    """`history` gives lines of JSON, which are passed on as they come."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*_PROGRAM, stdin=pipe, stdout=pipe)
    assert process.stdin
    try:
        with contextlib.suppress(ConnectionError):  # it has answered without reading it all
            process.stdin.write(f"{json.dumps(request)}\n".encode())
            while history and (lines := await anext(history, None)) is not None:
                process.stdin.write(lines.encode())
                await process.stdin.drain()
    except BaseException:
        process.kill()  # or it would take half a history for the whole, and send from it
        await process.wait()
        raise
    process.stdin.close()
    output, _ = await process.communicate()
    if process.returncode:
        raise OarlockError(f"the observer's checker failed with exit code {process.returncode}")
    answer: Answer = json.loads(output)
    if "error" in answer:
        raise InvalidInput(answer["error"])
    return answer
