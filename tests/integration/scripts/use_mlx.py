"""`write FOLDER` saves models in torch and in MLX. `run FOLDER` runs their conversions."""

import json
import sys
from pathlib import Path

import mlx.core as mx
import mlx.nn as mlx_nn
import numpy as np
import torch
from mlx.utils import tree_flatten, tree_map
from mlx_lm.utils import load_model
from tiny_models import language_model, randomised
from torch import nn

ACTION, FOLDER = sys.argv[1], Path(sys.argv[2])
IMAGES = np.random.default_rng(0).normal(size=(2, 5, 5, 3)).astype("f4")
IDS = [[1, 5, 9, 2]]
QUANTISED = {f"affine {bits}": ("affine", bits, size) for bits, size in
             ((2, 32), (3, 64), (4, 64), (5, 32), (6, 128), (8, 32))}  # fmt: skip
QUANTISED |= {"mxfp4": ("mxfp4", 4, 32), "nvfp4": ("nvfp4", 4, 16), "mxfp8": ("mxfp8", 8, 32)}


class InTorch(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)
        self.depthwise, self.deconv = nn.Conv2d(4, 4, 2, groups=4), nn.ConvTranspose2d(4, 6, (2, 3))
        self.line, self.lstm, self.rnn = nn.Conv1d(6, 8, 2), nn.LSTM(8, 8), nn.RNN(8, 8)
        self.attention, self.head = nn.MultiheadAttention(8, 2), nn.Linear(8, 8)

    def forward(self, x):
        x = self.deconv(self.depthwise(self.norm(self.conv(x.permute(0, 3, 1, 2)))))
        x = self.rnn(self.lstm(self.line(x.flatten(2)).permute(2, 0, 1))[0])[0]
        return self.head(self.attention(x, x, x)[0].mean(0))


class InMlx(mlx_nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = mlx_nn.Conv2d(3, 4, 3), mlx_nn.BatchNorm(4)
        self.depthwise = mlx_nn.Conv2d(4, 4, 2, groups=4)
        self.deconv, self.line = mlx_nn.ConvTranspose2d(4, 6, (2, 3)), mlx_nn.Conv1d(6, 8, 2)
        self.lstm, self.rnn = mlx_nn.LSTM(8, 8), mlx_nn.RNN(8, 8)
        self.attention, self.head = mlx_nn.MultiHeadAttention(8, 2, bias=True), mlx_nn.Linear(8, 8)

    def __call__(self, x):
        x = self.deconv(self.depthwise(self.norm(self.conv(x))))
        x = self.rnn(self.lstm(self.line(x.reshape(2, -1, 6)))[0])
        return self.head(self.attention(x, x, x).mean(1))


def torch_net():
    net = randomised(InTorch())
    net.norm.running_mean += torch.arange(4) / 5
    net.norm.running_var += torch.arange(4)
    return net


def mlx_net():
    mx.random.seed(0)
    net = InMlx()
    net.update(tree_map(lambda own: own + mx.random.uniform(0, 0.2, own.shape), net.parameters()))
    return net.eval()


def save(path, tensors):
    path.parent.mkdir(parents=True, exist_ok=True)
    mx.save_safetensors(str(path), tensors, {"format": "mlx"})


def write():
    torch.save(torch_net().state_dict(), FOLDER / "torch.pt")
    save(FOLDER / "mlx.safetensors", dict(tree_flatten(mlx_net().parameters())))
    language_model(tie_word_embeddings=True).save_pretrained(FOLDER / "llama")
    for case, (mode, bits, size) in QUANTISED.items():
        stored, expected = {}, {}
        settings = {"group_size": size, "bits": bits, "mode": mode}
        own = {"group_size": 32, "bits": 8, "mode": "affine"}
        for layer, shape in {"fc": (6, 256), "switch_mlp.up": (3, 4, 128), "head": (5, 64)}.items():
            options = own if layer == "head" else settings
            parts = mx.quantize(mx.random.normal(shape), **options)
            stored |= {
                f"{layer}.{leaf}": part for leaf, part in zip(("weight", "scales", "biases"), parts)
            }
            expected[f"{layer}.weight"] = mx.dequantize(*parts, **options, dtype=mx.float32)
        save(FOLDER / case / "model/model.safetensors", stored)
        save(FOLDER / case / "expected.safetensors", expected)
        config = {"quantization": {**settings, "head": own}}
        (FOLDER / case / "model/config.json").write_text(json.dumps(config))


def run():
    ported, returned = (
        InMlx().load_weights(str(FOLDER / "out.safetensors")).eval(),
        InTorch().eval(),
    )
    returned.load_state_dict(torch.load(FOLDER / "out.pt"))
    with torch.no_grad():
        pairs = {
            "to": (torch_net()(torch.tensor(IMAGES)), ported(mx.array(IMAGES))),
            "from": (returned(torch.tensor(IMAGES)), mlx_net()(mx.array(IMAGES))),
            "llama": (
                language_model(tie_word_embeddings=True)(torch.tensor(IDS)).logits,
                load_model(FOLDER / "llama-mlx")[0](mx.array(IDS)),
            ),
        }
    errors = {name: float(np.abs(a.numpy() - np.array(b)).max()) for name, (a, b) in pairs.items()}
    print("RESULT", json.dumps(errors))


{"write": write, "run": run}[ACTION]()
