"""Generate the gRPC stubs from the protos or, with --check, fail if the committed ones differ."""

import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "proto"
STUBS = ROOT / "sdk/oarlock/v1"


def generate() -> dict[str, str]:
    """The text of every stub file, by name."""
    scripts = Path(sys.executable).parent
    with tempfile.TemporaryDirectory() as out:
        failed = protoc.main(
            [
                "protoc",
                f"-I{PROTOS}",
                f"-I{resources.files('grpc_tools') / '_proto'}",
                f"--plugin=protoc-gen-mypy={scripts / 'protoc-gen-mypy'}",
                f"--plugin=protoc-gen-mypy_grpc={scripts / 'protoc-gen-mypy_grpc'}",
                f"--python_out={out}",
                f"--grpc_python_out={out}",
                f"--mypy_out=quiet:{out}",
                f"--mypy_grpc_out=quiet:{out}",
                *sorted(str(path) for path in PROTOS.rglob("*.proto")),
            ]
        )
        if failed:
            sys.exit("error: protoc refused the protos")
        return {path.name: path.read_text() for path in Path(out).rglob("*_pb2*")}


def main() -> None:
    wanted = generate()
    present = {path.name: path.read_text() for path in STUBS.glob("*_pb2*")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if "--check" in sys.argv:
        if stale:
            sys.exit(f"error: run `make proto`; these differ from the protos: {', '.join(stale)}")
        return
    for name in stale:
        if name in wanted:
            (STUBS / name).write_text(wanted[name])
        else:
            (STUBS / name).unlink()


if __name__ == "__main__":
    main()
