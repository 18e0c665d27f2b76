"""`verify --level forward` of BERT base in Paddle, beside a script that compares hidden states.

It needs torch, Paddle and the hub. An argument names another release's `weightferry`.
"""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import WEIGHTFERRY, once, show, side_by_side

from converter.frameworks import environments

FETCH = """
import huggingface_hub, shutil, sys
for name in "config.json model.safetensors tokenizer.json tokenizer_config.json vocab.txt".split():
    shutil.copy(huggingface_hub.hf_hub_download("google-bert/bert-base-uncased", name), sys.argv[1])
"""
# The two frameworks cannot share an environment, so the script is in two halves.
IN_TORCH = """
import sys, numpy, torch
from transformers import AutoModel, AutoTokenizer
model = AutoModel.from_pretrained(sys.argv[1])
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
ids = tokenizer("The ferry left Dover at 10:45.", return_tensors="pt")["input_ids"]
with torch.no_grad():
    states = model(ids, output_hidden_states=True).hidden_states
numpy.savez(sys.argv[2], ids=ids.numpy(), states=torch.stack(states).numpy())
"""
IN_PADDLE = """
import sys, numpy, paddle
from paddlenlp.transformers import AutoModel
model, saved = AutoModel.from_pretrained(sys.argv[1]), numpy.load(sys.argv[2])
model.eval()
with paddle.no_grad():
    result = model(paddle.to_tensor(saved["ids"]), output_hidden_states=True, return_dict=True)
assert numpy.allclose(paddle.stack(result.hidden_states).numpy(), saved["states"], atol=1e-3)
"""

with tempfile.TemporaryDirectory() as folder:
    source, output, states = (Path(folder, name) for name in ("source", "output", "states.npz"))
    source.mkdir()
    subprocess.run([sys.executable, "-c", FETCH, source], check=True)
    once([WEIGHTFERRY, "convert", source, f"{output}/", "--to", "paddle"])
    halves = (
        [environments.find("torch").python, "-c", IN_TORCH, source, states],
        [environments.find("paddle").python, "-c", IN_PADDLE, output, states],
    )
    script = " && ".join(shlex.join(map(str, half)) for half in halves)
    verify = ["verify", source, output, "--level", "forward"]
    commands = {"the script": ["sh", "-c", script], "`verify`": [WEIGHTFERRY, *verify]}
    if sys.argv[1:]:
        commands["the other"] = [sys.argv[1], *verify]
    show("BERT base", side_by_side(commands, 3, lambda: None))
