"""A small classifier of 16 x 16 pictures of shapes: in torch, in Paddle, and rewritten."""

CLASSES = ("disc", "square", "cross", "ring")


def in_torch():
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(256, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4),
    )  # fmt: skip


def in_paddle():
    from paddle import nn

    return nn.Sequential(
        nn.Conv2D(1, 8, 3, padding=1), nn.BatchNorm2D(8), nn.ReLU(), nn.MaxPool2D(2),
        nn.Conv2D(8, 16, 3, padding=1), nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2),
        nn.Flatten(), nn.Linear(256, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4),
    )  # fmt: skip


def ported():
    """Under other names and in another order. shapes_fresh.pdparams is its state dict."""
    from paddle import nn

    class Stage(nn.Layer):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.conv, self.norm = nn.Conv2D(inputs, outputs, 3, padding=1), nn.BatchNorm2D(outputs)

        def forward(self, x):
            return nn.functional.max_pool2d(nn.functional.relu(self.norm(self.conv(x))), 2)

    class Shapes(nn.Layer):
        def __init__(self):
            super().__init__()
            self.head, self.hidden, self.neck = (
                nn.Linear(32, 4),
                nn.Linear(32, 32),
                nn.Linear(256, 32),
            )
            self.stages = nn.Sequential(Stage(1, 8), Stage(8, 16))

        def forward(self, x):
            relu = nn.functional.relu
            return self.head(relu(self.hidden(relu(self.neck(self.stages(x).flatten(1))))))

    return Shapes()
