"""`FORMAT SOURCE OUT [turn]`, under that format's framework: the two halves of a hand script.

The frameworks cannot share an environment, so each times its import, its load and its save, and
routes.py adds up the halves of a route. It prints the seconds as JSON.
"""

import importlib
import json
import os
import sys
import time

format, source, out = sys.argv[1:4]
seconds = {}


def timed(name, action):
    started = time.perf_counter()
    result = action()
    seconds[name] = time.perf_counter() - started
    return result


def load():
    if format == "safetensors":
        return importlib.import_module("safetensors.numpy").load_file(source)
    if format == "tensorflow":
        reader = library.train.load_checkpoint(source)
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
    if format == "keras":
        arrays = {}
        with library.File(source) as file:
            file.visititems(
                lambda name, item: arrays.update({name: item[()]} if hasattr(item, "shape") else {})
            )
        return arrays
    if format == "mindspore":
        return {name: value.asnumpy() for name, value in library.load_checkpoint(source).items()}
    if format == "paddle":
        return library.load(source, return_numpy=True)
    return {name: value.numpy() for name, value in library.load(source).items()}


def save(arrays):
    if format == "safetensors":
        importlib.import_module("safetensors.numpy").save_file(arrays, out)
    elif format == "tensorflow":
        library.raw_ops.SaveV2(
            prefix=out,
            tensor_names=list(arrays),
            shape_and_slices=[""] * len(arrays),
            tensors=list(arrays.values()),
        )
    elif format == "keras":
        with library.File(out, "w") as file:
            file.update(arrays)
    elif format == "mindspore":
        library.save_checkpoint(
            [{"name": name, "data": library.Tensor(a)} for name, a in arrays.items()], f"{out}.ckpt"
        )
    elif format == "paddle":
        library.save(arrays, out)
    else:
        library.save({name: library.from_numpy(array) for name, array in arrays.items()}, out)


def turn(rank, axes):
    return [
        numpy.ascontiguousarray(a.transpose(axes))
        for name, a in loaded.items()
        if a.ndim == rank and "embed" not in name
    ]


numpy = importlib.import_module("numpy")
# A script that touches only the file needs h5py, and not Keras, which is the quickest case.
library = timed("import", lambda: importlib.import_module({"keras": "h5py"}.get(format, format)))
loaded = timed("load", load)
timed("save", lambda: save(loaded))
if sys.argv[4:]:
    timed("matrices", lambda: turn(2, (1, 0)))
    timed("filters", lambda: turn(4, (2, 3, 1, 0)))
print("RESULT", json.dumps(seconds), flush=True)
os._exit(0)
