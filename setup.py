"""Compiles the hot modules: those whose first line is a ``# cython:`` directive."""

import os
import zlib
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

HOT = [path for path in sorted(Path("symdp").rglob("*.py")) if path.read_bytes().startswith(b"# cython:")]
CHECKED = os.environ.get("SYMDP_BOUNDS_CHECKS") == "1"
# Floats are read through integer views, and fused multiply-adds would make results differ by machine.
GCC_FLAGS = ["-O3", "-g0", "-fno-strict-aliasing", "-ffp-contract=off"]


class BuildKernel(build_ext):
    """Leaves each binary beside a checksum of its source, so that a stale one is never run."""

    def build_extension(self, ext):
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args = GCC_FLAGS
        super().build_extension(ext)

    def run(self):
        self.parallel = os.cpu_count()
        super().run()
        for ext in self.extensions:
            binary = Path(self.get_ext_fullpath(ext.name))
            if Path(self.build_lib, self.get_ext_filename(ext.name)).exists():
                source = Path(*ext.name.split(".")).with_suffix(".py")
                Path(f"{binary}.crc").write_text(str(zlib.crc32(source.read_bytes())))


extensions = cythonize(
    [Extension(".".join(path.with_suffix("").parts), [path.as_posix()]) for path in HOT],
    build_dir="build/checked" if CHECKED else "build/fast",
    compiler_directives={
        "boundscheck": CHECKED,
        "initializedcheck": CHECKED,
        "wraparound": False,
        "cdivision": True,
    },
)
for extension in extensions:
    extension.optional = True  # without a compiler, the same modules run as Python

setup(ext_modules=extensions, cmdclass={"build_ext": BuildKernel})
