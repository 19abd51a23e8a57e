"""Decides, for each hot module, whether its binary or its Python source runs.

A binary runs only if it was built from the source that lies beside it. Otherwise the source runs, and
stderr says so. ``SYMDP_UNCOMPILED=1`` asks for the source: it checks every index, and suits a debugger.

This file imports nothing from symdp, because the build and ``run.py`` use it before anything is installed.
"""

import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

_PACKAGE = Path(__file__).parent
_FRAMES = 50_000  # the kernel recurses a few times per variable, which is free of the C stack in Python


def is_hot(source: Path) -> bool:
    return source.name.startswith("_") and source.is_file() and source.read_bytes().startswith(b"# cython:")


def hot_sources() -> list[Path]:
    return list(filter(is_hot, sorted(_PACKAGE.rglob("_*.py"))))


def checksum(source: Path) -> str:
    """What the build writes beside a binary, in a file of the binary's name and ``.crc``."""
    return str(zlib.crc32(source.read_bytes()))


def fault(source: Path) -> str | None:
    """Why the hot module's binary cannot be used, if it cannot."""
    binary = source.with_name(source.stem + EXTENSION_SUFFIXES[0])
    record = Path(f"{binary}.crc")
    if not (binary.exists() and record.exists()):
        return f"{source.name} has not been compiled"
    if record.read_text() != checksum(source):
        return f"{source.name} has changed since it was compiled"
    return None


def faults() -> list[str]:
    return list(filter(None, map(fault, hot_sources())))


def _remedy() -> str:
    if (_PACKAGE.parent / "run.py").exists():
        return (
            f"With a C compiler installed, run `pip install -e .` in {_PACKAGE.parent}, or use run.py there"
        )
    return "Install a C compiler, then install symdp again with pip's --force-reinstall --no-cache-dir"


class KernelFinder:
    """An import hook that steps in only where a hot module must run uncompiled."""

    warned = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("symdp.")):
            return None
        source = Path(path[0], f"{name.rpartition('.')[2]}.py")
        if not is_hot(source):
            return None
        if os.environ.get("SYMDP_UNCOMPILED") == "1":
            reason = "SYMDP_UNCOMPILED is set"
        elif found := fault(source):
            reason = f"{found}. {_remedy()}"
        else:
            return None
        if not self.warned:
            self.warned = True
            print(f"symdp: the kernel runs uncompiled, and far slower: {reason}.", file=sys.stderr)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
        return spec_from_file_location(name, source)


if __name__ == "symdp._kernel":
    sys.meta_path.insert(0, KernelFinder())
