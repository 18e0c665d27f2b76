"""`BUILD`: a framework made of numpy, which fails on its card in one of the ways that real ones do.

It tests what weightferry decides. The integration tests see to it that the real frameworks obey.
"""

import os
import sys
import time

import numpy as np
from serving import log, real_runner, serve

import converter

BUILD = sys.argv[1]
assert BUILD in ("cpu", "cuda", "old driver", "aborts", "tf32", "small card", "small host")


def variables_of(module, prefix=""):
    yield from ((prefix + leaf, own) for leaf, own in getattr(module, "variables", {}).items())
    for name, inner in getattr(module, "_modules", {}).items():
        yield from variables_of(inner, f"{prefix}{name}.")


def make_runner():
    real_runner("numpy")

    class Pretend(sys.modules["weightferry_runners.child.base"].Framework):
        holders = ("variables",)

        def hello(self):
            old = "The NVIDIA driver on your system is too old (found version 12040)"
            problem = {"cuda_problem": old} if BUILD == "old driver" else {}
            return {"version": "0.1", "cuda": BUILD not in ("cpu", "old driver"), **problem}

        def read(self, path, format):
            return dict(converter.load(path))

        def bits(self, value):
            return (value.dtype.name, value) if isinstance(value, np.ndarray) else None

        def prepare(self, model, inputs):
            pass

        def state(self, model):
            return dict(variables_of(model.module))

        def store(self, held, path, format):
            converter.save(dict(variables_of(held)), path, format)
            return path

        def assign(self, variable, values):
            variable[...] = values

        def tensor(self, values, model):
            if model.device == "cuda" and BUILD == "aborts":
                print("no kernel image is available for execution on the device", flush=True)
                os.abort()
            is_rounded = model.device == "cuda" and BUILD == "tf32"
            return values.astype("f2").astype("f4") if is_rounded else values

        def build(self, side, spec, device, dtype):
            if device == "cuda":
                log("build")
                time.sleep(0.2)  # long enough for another check to collide with this one
            return super().build(side, spec, device, dtype)

        def call(self, model, arguments, keywords):
            if model.device == "cuda" and BUILD == "small card":
                raise RuntimeError("CUDA out of memory. Tried to allocate 20.00 MiB.")
            if BUILD == "small host":
                raise MemoryError
            return super().call(model, arguments, keywords)

        def hook(self, layer, record):
            layer.watchers.append(record)
            return layer.watchers.clear

        def device_of(self, model, output):
            return "cuda:0" if model.device == "cuda" else "cpu"

        def release(self):
            log("free")
            return True

    return Pretend()


serve(make_runner)
