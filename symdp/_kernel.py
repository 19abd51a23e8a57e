"""Decides, for each hot module, whether its binary or its Python source runs.

A binary runs only if it was built from the source that lies beside it. Otherwise the source runs, and
stderr says so. ``SYMDP_UNCOMPILED=1`` asks for the source: it checks every index, and suits a debugger.
"""

import os
import sys
import zlib
from collections.abc import Sequence
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

_FRAMES = 50_000  # the kernel recurses a few times per variable, which is free of the C stack in Python


class KernelFinder:
    """An import hook that steps in only where a hot module must run uncompiled."""

    warned = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.rpartition(".")
        if not (path and package.startswith("symdp.") and module.startswith("_")):
            return None
        source = Path(path[0], f"{module}.py")
        text = source.read_bytes() if source.exists() else b""
        if not text.startswith(b"# cython:"):
            return None
        checksum = source.with_name(f"{module}{EXTENSION_SUFFIXES[0]}.crc")
        if os.environ.get("SYMDP_UNCOMPILED") == "1":
            reason = "SYMDP_UNCOMPILED is set"
        elif not (checksum.exists() and checksum.with_suffix("").exists()):
            reason = "it has not been built. Install a C compiler and run `pip install -e .` in the checkout"
        elif checksum.read_text() != str(zlib.crc32(text)):
            reason = f"{source.name} has changed since it was built. Run `pip install -e .` in the checkout"
        else:
            return None
        if not self.warned:
            self.warned = True
            print(f"symdp: the kernel runs uncompiled, and far slower: {reason}.", file=sys.stderr)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES))
        return spec_from_file_location(name, source)


sys.meta_path.insert(0, KernelFinder())
