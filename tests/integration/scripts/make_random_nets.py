"""Small random torch models that run, each saved with the flags that state its true layer kinds."""

import json
import random
import sys
from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn

KINDS = {nn.Conv2d: "conv2d", nn.ConvTranspose2d: "conv_transpose2d", nn.Linear: "linear",
         nn.Embedding: "embedding", nn.LayerNorm: "layer_norm", nn.GroupNorm: "group_norm",
         nn.BatchNorm1d: "batch_norm", nn.BatchNorm2d: "batch_norm", nn.LSTM: "lstm", nn.GRU: "gru",
         nn.RNN: "rnn", nn.InstanceNorm2d: "instance_norm"}  # fmt: skip
WORDS = ["up", "down", "enc", "dec", "stem", "mix", "body", "head", "neck", "a", "b", "z"]


class Net:
    """Grows by one layer at a time, and passes an input through each."""

    def __init__(self, chance):
        self.chance, self.layers, self.images = chance, [], {}

    def add(self, layer):
        self.layers.append(layer)
        self.x = layer.eval()(self.x)
        self.x = self.x[0] if isinstance(self.x, tuple) else self.x

    def width(self, own):
        return own if self.chance.random() < 0.4 else self.chance.choice([2, 3, 4, 6, 8, 12, 16])

    def convolutions(self):
        for _ in range(self.chance.randint(1, 3)):
            inputs = self.x.shape[1]
            kind = self.chance.choice([nn.Conv2d, nn.Conv2d, nn.ConvTranspose2d])
            size, outputs = self.chance.choice([1, 3]), self.width(inputs)
            self.add(
                kind(inputs, outputs, size, padding=size // 2, bias=self.chance.random() < 0.7)
            )
            norms = [nn.BatchNorm2d(outputs), nn.GroupNorm(1, outputs), None, None, None,
                     nn.InstanceNorm2d(outputs, affine=True)]  # fmt: skip
            if norm := self.chance.choice(norms):
                self.add(norm)

    def flatten(self):
        if self.chance.random() < 0.25:
            self.x = self.x.mean((2, 3))
            self.linear()
            return
        channels, self.x = self.x.shape[1], self.x.flatten(1)
        if self.chance.random() < 0.2:
            self.add(nn.BatchNorm1d(self.x.shape[1]))
        if self.chance.random() < 0.2:
            self.recurrent()
        else:
            self.linear()
        self.images[self.layers[-1], "flatten"] = channels

    def linear(self, outputs=None):
        inputs = self.x.shape[-1]
        self.add(nn.Linear(inputs, outputs or self.width(inputs), bias=self.chance.random() < 0.9))

    def recurrent(self):
        kind, inputs = self.chance.choice([nn.LSTM, nn.GRU, nn.RNN]), self.x.shape[-1]
        self.add(
            kind(inputs, self.chance.choice([3, 4, 8]), bidirectional=self.chance.random() < 0.2)
        )

    def vectors(self):
        for _ in range(self.chance.randint(0, 2)):
            self.chance.choice([self.linear, self.linear, self.recurrent])()
            if self.chance.random() < 0.3:
                self.add(nn.LayerNorm(self.x.shape[-1]))

    def unflatten(self, channels, side):
        self.linear(channels * side * side)
        self.images[self.layers[-1], "unflatten"] = channels
        self.x = self.x.unflatten(1, (channels, side, side))

    def grow(self):
        start, side = (
            self.chance.choice(["image"] * 3 + ["tokens", "noise"]),
            self.chance.choice([2, 3, 4]),
        )
        if start == "tokens":
            self.x = torch.zeros(2, dtype=torch.long)
            self.add(nn.Embedding(8, self.width(8)))
            self.vectors()
            return
        if start == "noise":
            self.x = torch.randn(2, 5)
            self.unflatten(self.width(4), side)
        else:
            self.x = torch.randn(2, self.chance.choice([1, 3, 4]), side, side)
        self.convolutions()
        if self.chance.random() < 0.8:
            channels = self.x.shape[1]
            self.flatten()
            self.vectors()
            if self.chance.random() < 0.3:  # an autoencoder
                self.unflatten(channels, side)
                self.convolutions()

    def names(self):
        count, scheme = len(self.layers), self.chance.choice(["numbers", "words", "classes"])
        if scheme == "numbers":
            return [str(at) for at in range(count)]
        if scheme == "words":
            return self.chance.sample([*WORDS, *(f"{word}_x" for word in WORDS)], count)
        usual = {"conv_transpose2d": "conv", "conv2d": "conv", "linear": "fc"}
        return [
            f"{usual.get(KINDS[type(layer)], 'layer')}{at}" for at, layer in enumerate(self.layers)
        ]


def flags_of(net, names):
    flags = {"kind": {}, "flatten": {}, "unflatten": {}}
    for name, layer in zip(names, net.layers):
        flags["kind"][name] = KINDS[type(layer)]
        if isinstance(layer, (nn.Linear, nn.RNNBase)):
            flags["flatten"][name] = net.images.get((layer, "flatten"), 1)
        if isinstance(layer, nn.Linear):
            flags["unflatten"][name] = net.images.get((layer, "unflatten"), 1)
    return flags


folder = Path(sys.argv[1])
for seed in range(int(sys.argv[2])):
    torch.manual_seed(seed)
    net = Net(random.Random(seed))
    net.grow()
    names = net.names()
    state = nn.Sequential(OrderedDict(zip(names, net.layers))).state_dict()
    for tensor in state.values():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand_like(tensor) + 0.1)
    torch.save(state, folder / f"{seed}.pt")
    (folder / f"{seed}.json").write_text(json.dumps(flags_of(net, names)))
