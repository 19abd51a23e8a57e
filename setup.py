"""Compiles the hot modules: files named ``_*.py`` whose first line is a ``# cython:`` directive.

``SYMDP_BOUNDS_CHECKS=1`` compiles them with every index checked. ``SYMDP_REQUIRE_KERNEL=1`` makes a failure
to compile an error; without it, the same modules are installed to run as Python.
"""

import compileall
import os
import runpy
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

KERNEL = runpy.run_path("symdp/_kernel.py")
SOURCES = {".".join(path.with_suffix("").parts): path for path in KERNEL["hot_sources"]()}
CHECKED = os.environ.get("SYMDP_BOUNDS_CHECKS") == "1"
OPTIONAL = os.environ.get("SYMDP_REQUIRE_KERNEL") != "1"
DIRECTIVES = {"boundscheck": CHECKED, "initializedcheck": CHECKED, "wraparound": False, "cdivision": True}
# Floats are read through integer views, and fused multiply-adds would make results differ by machine.
GCC_FLAGS = ["-O3", "-g0", "-fno-strict-aliasing", "-ffp-contract=off"]


class BuildKernel(build_ext):
    """Leaves each binary beside a checksum of its source, so that a stale one is never run.

    Nothing of an earlier build is reused, since timestamps could pass an old binary off as new.
    """

    def run(self):
        self.parallel = os.cpu_count()
        checksums = {name: KERNEL["checksum"](path) for name, path in SOURCES.items()}
        for ext in self.extensions:
            self.built(ext).unlink(missing_ok=True)
            (translated,) = cythonize(
                [ext], build_dir=self.build_temp, force=True, compiler_directives=DIRECTIVES
            )
            ext.sources = translated.sources
        super().run()
        for ext in self.extensions:
            if self.built(ext).exists():
                Path(f"{self.get_ext_fullpath(ext.name)}.crc").write_text(checksums[ext.name])
        if self.inplace:  # pip byte-compiles only what it copies, and Python may be set not to keep bytecode
            compileall.compile_dir("symdp", quiet=1)

    def build_extension(self, ext):
        if self.compiler.compiler_type != "msvc":
            ext.extra_compile_args = GCC_FLAGS
        super().build_extension(ext)

    def built(self, ext):
        return Path(self.build_lib, self.get_ext_filename(ext.name))


setup(
    packages=[*find_namespace_packages(include=["symdp", "symdp.*"]), "symdp.grammar"],
    package_dir={"symdp.grammar": "grammar"},
    ext_modules=[Extension(name, [path.as_posix()], optional=OPTIONAL) for name, path in SOURCES.items()],
    cmdclass={"build_ext": BuildKernel},
)
