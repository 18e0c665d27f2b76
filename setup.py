"""Builds the kernel. It is optional: with no compiler, numpy does its work."""

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "converter.core._kernel",
            ["converter/core/_kernel.c"],
            extra_compile_args=["-O3"],
            optional=True,
        )
    ]
)
