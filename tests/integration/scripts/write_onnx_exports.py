"""Models as both of torch's exporters write them, each beside its own state dict."""

import sys
import warnings
from pathlib import Path

import torch
import transformers
from tiny_models import gpt2, language_model, randomised, save_tensors
from torch import nn

OUT = Path(sys.argv[1])
FREE = {"dynamic_shapes": ({0: "batch", 1: "length"},)}
warnings.simplefilter("ignore")


class Layers(nn.Module):
    """Its matrices are square, so that a wrong way round would load."""

    def __init__(self):
        super().__init__()
        self.table, self.gain = nn.Embedding(8, 8), nn.Parameter(torch.ones(8, 8))
        self.blocks = nn.Sequential(nn.Linear(8, 8, bias=False), nn.LayerNorm(8), nn.Linear(8, 8))
        self.conv, self.norm = nn.Conv1d(8, 8, 1), nn.GroupNorm(2, 8)
        self.slope, self.up = nn.PReLU(8), nn.ConvTranspose1d(8, 8, 1)
        self.attention, self.head = nn.MultiheadAttention(8, 2, batch_first=True), nn.Linear(8, 8)

    def forward(self, ids):
        x = self.blocks(self.blocks(self.table(ids) @ self.gain)).transpose(1, 2)
        x = self.up(self.slope(self.norm(self.conv(x)))).transpose(1, 2)
        return self.head(self.attention(x, x, x)[0].mean(1))


class Recurrent(nn.Module):
    def __init__(self, has_rnn):
        super().__init__()
        self.lstm = nn.LSTM(4, 4, 2, bidirectional=True)
        self.gru, self.rnn = nn.GRU(8, 4, 2), nn.RNN(4, 4, bias=False) if has_rnn else None

    def forward(self, x):
        x = self.gru(self.lstm(x)[0])[0]
        return self.rnn(x)[0] if self.rnn else x


class Bert(transformers.BertModel):
    def forward(self, ids):  # the tracer would pass every default by position
        return super().forward(ids, return_dict=False)


def export(case, model, example, dynamo, **keywords):
    (folder := OUT / case).mkdir()
    save_tensors(model.state_dict(), folder / "expected.safetensors")
    if hasattr(model, "config"):
        model.config.use_cache = False
        model.config.save_pretrained(folder)
    (folder / "onnx").mkdir()
    torch.onnx.export(model, (example,), folder / "onnx/model.onnx", dynamo=dynamo, **keywords)


ids = torch.tensor([[1, 2, 3], [4, 5, 6]])
sizes = {"vocab_size": 40, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
bert = Bert(transformers.BertConfig(**sizes, num_attention_heads=2))
with_norm = nn.Sequential(nn.Conv2d(2, 3, 1), nn.BatchNorm2d(3))
for name, dynamo in (("traced", False), ("dynamo", True)):
    export(f"{name} layers", randomised(Layers()), ids, dynamo)
    # The newer exporter unrolls an RNN.
    export(
        f"{name} recurrent", randomised(Recurrent(has_rnn=not dynamo)), torch.ones(3, 2, 4), dynamo
    )
    export(f"{name} bert", randomised(bert), ids, dynamo, **(FREE if dynamo else {}))
    export(f"{name} folded", randomised(with_norm), torch.ones(1, 2, 4, 4), dynamo)
export("dynamo llama", language_model(), ids, True)
export("dynamo gpt2", gpt2(), ids, True, **FREE)
export("fixed bert", randomised(bert), ids, True)
export("unfolded layers", randomised(Layers()), ids, False, do_constant_folding=False)
export("fresh layers", Layers().eval(), ids, False)  # equal tensors are stored once
