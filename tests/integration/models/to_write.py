"""A user's own models, for the tests of --write-model."""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv = nn.Conv1d(width, width, 3, padding=1)
        self.norm = nn.BatchNorm1d(width)
        self.mix = nn.Linear(width, width)

    def forward(self, states):
        update = self.mix(self.norm(self.conv(states.transpose(1, 2))).transpose(1, 2))
        return states + F.dropout(update.tanh(), 0.25 if self.training else 0.0)


class Tagger(nn.Module):
    """It has a tie, a frozen layer, a square matrix of each kind, and a nested result."""

    def __init__(self, width=12):
        super().__init__()
        self.tokens, self.places = nn.Embedding(width, width), nn.Embedding(20, width)
        self.turn = nn.Parameter(torch.randn(width, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(3))
        self.head = nn.Linear(width, width)
        self.head.weight = self.tokens.weight
        self.places.requires_grad_(False)

    def forward(self, ids, mask):
        states = (self.tokens(ids) + self.places.weight[: ids.shape[1]]) @ self.turn
        for block in self.blocks:
            states = block(states) * mask[..., None]
        return {"logits": self.head(states), "more": (states.mean(1), [states[:, 0]])}


def tagger():
    return Tagger()


def tagger_inputs():
    return torch.randint(12, (2, 6)), torch.tensor([[1] * 6, [1] * 4 + [0] * 2])


class Gate(nn.Module):
    def forward(self, x):
        if x.sum() > 0:  # the branch
            return x * 2
        return -x


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.fft(x).abs()  # the operator


class Steps(nn.Module):
    def forward(self, x):
        return torch.stack([x[:, at] * at for at in range(x.shape[1])], 1)


class Sly(nn.Module):
    """A trace cannot see what it does at other lengths."""

    def forward(self, x):
        return x + 1 if not torch.compiler.is_exporting() and x.shape[1] > 5 else x


class Shy(nn.Module):
    def forward(self, x):
        return F.dropout(x, 0.5) if self.training else x  # the dropout


def around(middle):
    return nn.Sequential(nn.Linear(4, 6), globals()[middle](), nn.Linear(6, 3))


def around_inputs():
    return torch.randn(2, 5, 4)


@dataclass
class Verdict:
    scores: torch.Tensor
    state: tuple
    nothing: None = None


class Oddities(nn.Module):
    """Its input is a dict and a flag, and its modules are shared, called twice, or oddly named."""

    def __init__(self):
        super().__init__()
        self.by_name = nn.ModuleDict({"in": nn.Linear(5, 4), "a-b": nn.Linear(4, 4)})
        self.gains = nn.ParameterList(torch.ones(4) for _ in range(2))
        self.twice = nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True))
        self.again, self.never = self.twice[0], nn.Conv2d(1, 2, 3)
        self.memory, self.cell = nn.LSTM(4, 3, batch_first=True), nn.GRUCell(3, 3)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.register_buffer("centre", torch.zeros(5))
        self.register_buffer("waves", torch.arange(200.0).view(50, 4).sin(), persistent=False)

    def forward(self, batch, start, halves=False):
        x = self.by_name["a-b"](self.by_name["in"](batch["sound"] - self.centre))
        x = self.again(self.twice(self.twice(x * self.gains[0]) + self.gains[1]))
        x += self.attention(x, x, x, key_padding_mask=batch["padding"])[0] + self.waves[: x.size(1)]
        x, state = self.memory(x / 2 if halves else x, (start[None], start[None] * 2))
        return Verdict(self.cell(x[:, -1], start), state)


def oddities():
    return Oddities()


def oddities_inputs():
    padding = torch.tensor([[False] * 6, [False] * 4 + [True] * 2])
    return {"sound": torch.randn(2, 6, 5), "padding": padding}, torch.randn(2, 3), True


class Choosy(nn.Module):
    """A trace cannot see what it does with the tokens that its example lacks."""

    def __init__(self):
        super().__init__()
        self.tokens, self.head = nn.Embedding(500, 4), nn.Linear(4, 3)

    def forward(self, ids):
        is_odd = not torch.compiler.is_exporting() and ids.max() > 20
        return self.head(self.tokens(ids) + float(is_odd))


def choosy():
    return Choosy()


def choosy_inputs():
    return torch.randint(12, (2, 6))


class Segmenter(nn.Module):
    """It flattens an image for a square layer, and has names that Keras has taken."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU())
        self.weights = nn.Parameter(torch.ones(4, 1, 1))
        self.output = nn.Conv2d(4, 4, 3, padding=1, groups=4)
        self.vote = nn.Sequential(
            nn.AdaptiveAvgPool2d((2, 3)), nn.Flatten(), nn.Dropout(0.1), nn.Linear(24, 24)
        )

    def forward(self, pictures):
        features = self.layers(pictures - 0.5) * self.weights
        features = features + self.output(features)
        return F.interpolate(features, pictures.shape[2:], mode="bilinear"), self.vote(features)


def segmenter():
    return Segmenter()


def segmenter_inputs():
    return torch.randn(2, 3, 18, 22)


if __name__ == "__main__":
    import sys

    torch.manual_seed(0)
    for name, model in {
        "tagger": tagger(),
        "oddities": oddities(),
        "segmenter": segmenter(),
        "choosy": choosy(),
        "around": around("Gate"),
    }.items():
        for key, tensor in model.state_dict().items():
            if tensor.is_floating_point():
                noise = 0.3 * torch.randn(tensor.shape)
                tensor.copy_(1 + noise.abs() if "var" in key else noise)
        torch.save(model.state_dict(), f"{sys.argv[1]}/{name}.pt")
