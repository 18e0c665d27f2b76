"""Uses the written model of `models/to_write.py:tagger` as its user would, and says what it saw."""

import importlib
import json
import sys

import numpy as np

framework, lines, made = sys.argv[1], sys.argv[2], {}
exec(lines, made)
model, library = made["model"], importlib.import_module(framework)
tensor = getattr(
    library, {"paddle": "to_tensor", "oneflow": "tensor", "mindspore": "Tensor"}[framework]
)


def run(rows, length):
    ids = np.arange(rows * length).reshape(rows, length) % 12
    return model(ids=tensor(ids), mask=tensor(np.ones_like(ids)))


def logits():
    return run(3, 9)["logits"].numpy()


def parameters():
    if framework == "mindspore":
        return {name: own.requires_grad for name, own in model.parameters_and_names()}
    named = model.named_parameters()
    return {n: getattr(own, "trainable", None) or own.requires_grad for n, own in named}


def refusal(rows, length):
    try:
        run(rows, length)
    except ValueError as error:
        return str(error)
    return None


result, before = run(1, 17), logits()
seen = {
    "nesting": [type(own).__name__ for own in (result, result["more"], result["more"][1])],
    "shape": list(result["logits"].shape),
    "is_steady": np.array_equal(before, logits()),
    "parameters": parameters(),
    "too_long": refusal(1, 21),
    "modules": [name for name in ("torch", "converter", "weightferry") if name in sys.modules],
}
set_mode = getattr(model, "set_train", None) or (lambda on: model.train() if on else model.eval())
set_mode(True)
seen["drops_out"] = not np.array_equal(logits(), logits())
set_mode(False)
seen["updates_statistics"] = not np.allclose(before, logits(), atol=1e-4)
print("RESULT", json.dumps(seen))
