"""One small detector in torch and in Paddle. An argument says how each returns its results."""

import dataclasses
import importlib
from collections import namedtuple


@dataclasses.dataclass
class Found:
    logits: object
    boxes: object


RETURNS = {
    "dict": lambda logits, boxes: {"logits": logits, "boxes": [boxes]},
    "reordered": lambda logits, boxes: {"boxes": [boxes], "logits": logits},
    "dataclass": lambda logits, boxes: Found(logits, [boxes]),
    "named": lambda logits, boxes: namedtuple("Found", "logits boxes")(logits, [boxes]),
    "tuple": lambda logits, boxes: (logits, None, boxes.numpy()),
    "rows": lambda logits, boxes: [{"logits": a, "boxes": b} for a, b in zip(logits, boxes)],
    "wrong_row": lambda a, b: [{"logits": a[n], "boxes": b[n] * (1 + n)} for n in range(len(a))],
    "scaled": lambda logits, boxes: {"logits": logits, "boxes": [boxes * 100]},
    "swapped": lambda logits, boxes: {"logits": boxes, "boxes": [logits]},
    "short": lambda logits, boxes: {"logits": logits},
    "long": lambda logits, boxes: {"logits": logits, "boxes": [boxes, boxes]},
    "renamed": lambda logits, boxes: {"logits": logits, "corners": [boxes]},
    "nothing": lambda logits, boxes: {"logits": logits[:0], "boxes": []},
}


def detector(framework, returns, pooled):
    nn = importlib.import_module(f"{framework}.nn")
    is_torch = framework == "torch"

    class Detector(nn.Module if is_torch else nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = (nn.Conv2d if is_torch else nn.Conv2D)(3, 8, 3, padding=1)
            self.classes, self.corners = nn.Linear(8, 4), nn.Linear(8, 4)

        def forward(self, x):
            hidden = self.body(x).tanh()[:, :, :pooled, :pooled].mean([2, 3])
            return RETURNS[returns](self.classes(hidden), self.corners(hidden).tanh())

    return Detector()


def in_torch(returns="dict", pooled=None):
    return detector("torch", returns, pooled)


def in_paddle(returns="dict", pooled=None):
    return detector("paddle", returns, pooled)
