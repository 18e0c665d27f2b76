"""Builds the kernel. It is optional: with no compiler, numpy does its work."""

from setuptools import Extension, setup

NATIVE = "converter/core/native"

setup(
    ext_modules=[
        Extension(
            "converter.core._kernel",
            [f"{NATIVE}/module.c"],
            depends=[f"{NATIVE}/{name}.h" for name in ("loops", "copies", "casts")],
            extra_compile_args=["-O3"],
            optional=True,
        )
    ]
)
