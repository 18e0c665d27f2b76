"""The real JAX runner. A second CPU device is its card, which no array may slip onto."""

import os

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import jax
from serving import real_runner, serve


def make_runner():
    class WithCard(type(real_runner())):
        def hello(self):
            return {"version": jax.__version__, "cuda": True}

        def device_of(self, model, output):
            return "cuda:0" if next(iter(output.devices())).id else "cpu"

    devices = jax.devices
    jax.devices = lambda kind=None: devices("cpu")[1:] if kind == "gpu" else devices(kind)
    jax.config.update("jax_transfer_guard_device_to_device", "disallow")
    return WithCard()


serve(make_runner)
