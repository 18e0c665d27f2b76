"""For each FOLDER: how far transformers' model in FOLDER/out is from FOLDER/logits.safetensors."""

import json
import sys

import torch
from safetensors.torch import load_file
from tiny_models import transformers

errors = []
for folder in sys.argv[1:]:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        f"{folder}/out", output_loading_info=True
    )
    assert not any(report.values()), report
    wanted = load_file(f"{folder}/logits.safetensors")
    with torch.no_grad():
        difference = model(wanted["tokens"]).logits - wanted["logits"]
    errors.append(float(difference.abs().max() / wanted["logits"].abs().max()))
print("RESULT", json.dumps(errors))
