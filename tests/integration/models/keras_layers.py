from functools import partial

import keras
from layer_cases import CASES, run


def build(case):
    keras.backend.clear_session()
    kind, shape, *_, expression = CASES[case]
    if len(shape) > 3 or "conv" in kind:
        shape = (shape[0], *shape[2:], shape[1])
    x = start = keras.Input(shape[1:], dtype="int32" if kind == "embedding" else "float32")
    for number, layer in enumerate(eval(f"[layers.{expression}]", {"layers": keras.layers})):
        layer.name = f"layer_{number}" if number else "layer"
        x = run(case, layer, x)
    return keras.Model(start, x)


globals().update({case: partial(build, case) for case in CASES})
