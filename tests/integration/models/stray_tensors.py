"""Models as people write them who have only ever run them on a CPU."""

import torch
from torch import nn


class Careless(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.scale = nn.Linear(4, 4), torch.linspace(1, 2, 4)
        self.register_buffer("shift", torch.linspace(0, 1, 4), persistent=False)

    def forward(self, x):
        return self.fc(x) * self.scale + self.shift + torch.arange(4)


class Bound(Careless):
    def forward(self, x):
        return self.fc(x) + torch.ones(4, device="cpu")


careless, bound_to_the_cpu = Careless, Bound
