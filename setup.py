"""Builds the two things that only make weightferry faster: the kernel, and the parsed mappings."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import sys

from setuptools import Extension, find_packages, setup
from setuptools.command.build_py import build_py

NATIVE = "converter/tensors/native"


class BuildWithMappings(build_py):
    """Also parses the built-in mapping files, so that no start has to."""

    def run(self) -> None:
        """Write them into the wheel, or into the checkout for an editable install."""
        # An earlier build's modules would be installed too, and could shadow their successors.
        for package in {name.partition(".")[0] for name in self.packages}:
            shutil.rmtree(os.path.join(self.build_lib, package), ignore_errors=True)
        super().run()
        built = os.path.join(self.build_lib, "converter", "mappings")
        folder = "mappings" if self.editable_mode else built
        script = (
            "import sys; sys.path.insert(0, '.'); from converter.registry import documents; "
            "documents.compile_built_in(sys.argv[1])"
        )
        subprocess.run([sys.executable, "-B", "-c", script, folder], check=True)


setup(
    packages=[
        *find_packages(include=["converter*", "server", "weightferry", "weightferry.server"]),
        "converter.mappings",
    ],
    cmdclass={"build_py": BuildWithMappings},
    ext_modules=[
        Extension(
            "converter.tensors._kernel",
            [f"{NATIVE}/module.c"],
            depends=sorted(glob.glob(f"{NATIVE}/*.h")),
            extra_compile_args=[] if sys.platform == "win32" else ["-O3"],
            optional=True,  # with no compiler, numpy does its work
        )
    ],
)
