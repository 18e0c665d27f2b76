"""The C kernel under AddressSanitizer, and its NEON path under an emulator."""

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

TESTS = Path(__file__).parents[2]
SANITIZED = ["-O2", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def run(*argv, **settings):
    done = subprocess.run(argv, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_the_loops_stay_inside_their_buffers(tmp_path):
    run("gcc", *SANITIZED, TESTS / "native_check.c", "-o", tmp_path / "check")
    assert run(tmp_path / "check").split()[1] in ("avx2", "neon")


def test_the_neon_loops_match_plain_ones(tmp_path):
    is_arm = platform.machine() == "aarch64"
    run(
        "gcc" if is_arm else "aarch64-linux-gnu-gcc",
        "-O3",
        "-static",
        TESTS / "native_check.c",
        "-o",
        tmp_path / "check",
    )
    assert run(*["qemu-aarch64"] * (not is_arm), tmp_path / "check").split() == ["portable", "neon"]


def test_the_property_tests_pass_on_a_sanitized_module(tmp_path):
    source, module = TESTS.parent / "converter/tensors/native/module.c", tmp_path / "_kernel.so"
    run(
        "gcc",
        *SANITIZED,
        "-shared",
        "-fPIC",
        f"-I{sysconfig.get_path('include')}",
        source,
        "-o",
        module,
    )
    script = (
        "import importlib.util as u, sys, pytest;"
        "sys.modules['converter.tensors._kernel'] = "
        f"u.module_from_spec(u.spec_from_file_location('_kernel', '{module}'));"
        "sys.exit(pytest.main(['-q', '-p', 'no:cacheprovider', *sys.argv[1:]]))"
    )
    tests = [TESTS / name for name in ("tensors", "common", "formats/test_pickle_parser.py")]
    variables = {
        "LD_PRELOAD": run("gcc", "-print-file-name=libasan.so").strip(),
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    assert " passed" in run(
        sys.executable,
        "-c",
        script,
        *tests,
        env={**os.environ, **variables, "PYTHONMALLOC": "malloc"},
    )
