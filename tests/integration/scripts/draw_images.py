"""Draws one image with each pipeline that some lines open. It imports nothing of weightferry's."""

import json
import sys

import torch

sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
images = []
for lines in json.loads(sys.argv[1]):
    exec("\n".join(lines), made := {})
    pipeline, noise = made["pipeline"].to(torch.float32), torch.Generator().manual_seed(0)
    drawn = pipeline("a ferry at sea", num_inference_steps=2, generator=noise, output_type="np")
    images.append(drawn.images[0].tolist())
print("RESULT", json.dumps(images))
