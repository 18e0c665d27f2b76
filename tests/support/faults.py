"""Faults to plant in a right BERT for Paddle: each with the tensor and the cause to be named."""

import numpy as np

BLOCK = "encoder.layers.0."
QUERY, KEY = (f"{BLOCK}self_attn.{part}_proj.weight" for part in "qk")


def swap(tensors, first, second):
    for name in [name for name in tensors if name.startswith(first)]:
        other = second + name[len(first) :]
        tensors[name], tensors[other] = tensors[other], tensors[name]


def put(name, change):
    return lambda tensors: tensors.update(
        {name: np.ascontiguousarray(change(tensors[name].copy()))}
    )


def one_element(value):
    def change(array):
        array[2, 3] += value
        return array

    return change


FAULTS = {
    "square matrix left untransposed": (put(QUERY, np.transpose), QUERY, "transposed"),
    "q and k swapped": (lambda tensors: swap(tensors, QUERY, KEY), QUERY, f"swapped with {KEY}"),
    "two layers exchanged": (
        lambda tensors: swap(tensors, BLOCK, "encoder.layers.1."),
        QUERY,
        "swapped with encoder.layers.1",
    ),
    "bias zeroed": (put(f"{BLOCK}linear1.bias", np.zeros_like), f"{BLOCK}linear1.bias", "zeros"),
    "one element changed": (put(KEY, one_element(0.01)), KEY, "one element"),
    "tensor missing": (lambda tensors: tensors.pop(KEY), KEY, "missing"),
    "a NaN": (put(KEY, one_element(np.nan)), KEY, "NaN"),
}
