"""The user's store of compiled kernels. Whatever goes wrong with it costs only time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

_MOST_FILES = 2000


def folder() -> Path:
    import platformdirs

    return Path(os.environ.get("THETAHAT_CACHE") or platformdirs.user_cache_dir("thetahat")) / "kernels"


@cache
def _compiler_digest() -> bytes:
    here = Path(__file__).parent
    return b"".join((here / name).read_bytes() for name in ("compiler.py", "inline_math.py"))


def path_for(source: str) -> Path:
    """Where the kernel with this source is kept. A change to the compiler changes every path."""
    return folder() / f"{hashlib.sha256(_compiler_digest() + source.encode()).hexdigest()[:32]}.o"


def _seal(path: Path, target: str, code: bytes) -> bytes:
    return hashlib.sha256(f"{path.name} {target}".encode() + code).digest()


def read(path: Path, target: str) -> bytes | None:
    """The stored code, unless it is missing, damaged, or made for another processor or LLVM."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    seal, code = stored[:32], stored[32:]
    return code if seal == _seal(path, target, code) else None


def write(path: Path, target: str, code: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(_seal(path, target, code) + code)
        os.replace(file.name, path)
        stored = list(path.parent.iterdir())
        if len(stored) > _MOST_FILES:
            for oldest in sorted(stored, key=os.path.getmtime)[: _MOST_FILES // 4]:
                oldest.unlink()
