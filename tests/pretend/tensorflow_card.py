"""The real TensorFlow runner. A second CPU device is its card, and no tensor may slip onto it."""

import os

import tensorflow as tf
from serving import real_runner, serve

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def make_runner():
    class WithCard(type(real_runner())):
        def hello(self):
            return {"version": tf.__version__, "cuda": True}

        def use_device(self, device):
            super().use_device(device)
            self._place = self._place.replace("GPU:0", "CPU:1")

        def call(self, model, arguments, keywords):
            """TensorFlow would copy a stray tensor in silence, at every use."""
            held = [getattr(own, "_value", own) for own in model.module.weights]
            tensors = [*tf.nest.flatten([arguments, keywords]), *held]
            devices = {own.device[-5:] for own in tensors if hasattr(own, "device")}
            assert devices == {self._place[-5:]}, devices
            return super().call(model, arguments, keywords)

        def device_of(self, model, output):
            return "cuda:0" if output.device.endswith("CPU:1") else "cpu"

    return WithCard()


with tf.device("/CPU:1" if "CUDA_VISIBLE_DEVICES" in os.environ else "/CPU:0"):
    serve(make_runner)  # TensorFlow prefers a GPU for an operation that names no device
