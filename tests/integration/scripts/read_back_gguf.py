"""What transformers makes of a text with each folder, and how it reads some GGUF files itself."""

import json
import sys
from pathlib import Path

import torch
from tiny_models import save_tensors, transformers

OUT, TEXT = Path(sys.argv[1]), sys.argv[2]
results = {}
for folder in OUT.glob("*.back"):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, output_loading_info=True, attn_implementation="eager"
    )
    assert not any(report.values()), report
    ids = transformers.AutoTokenizer.from_pretrained(folder)(TEXT)["input_ids"]
    with torch.no_grad():
        logits = model(torch.tensor([ids])).logits[0, -1]
    results[folder.stem] = {"ids": ids, "logits": logits.tolist()}
for file in OUT.glob("*.q.gguf"):
    model = transformers.AutoModelForCausalLM.from_pretrained(
        OUT, gguf_file=file.name, dtype="float32"
    )
    save_tensors(model.state_dict(), file.with_suffix(".safetensors"))
print("RESULT", json.dumps(results))
