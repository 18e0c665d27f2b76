"""transformers 4's own importers of Google's and OpenAI's checkpoints, against the torch source."""

import json
import sys
from pathlib import Path

import torch
import transformers

differing = {}
for folder in sorted(Path(sys.argv[2]).iterdir()):
    source, family = Path(sys.argv[1]) / folder.name, folder.name.partition(".")[0]
    config = transformers.AutoConfig.from_pretrained(source)
    model = getattr(transformers, config.architectures[0])(config)
    importer = getattr(transformers, f"load_tf_weights_in_{family}")
    extra = ["generator"] if folder.name == "electra.masked_lm" else []
    importer(model, config, str(folder / "model.ckpt"), *extra)
    wanted = torch.load(source / "pytorch_model.bin")
    differing[folder.name] = [
        n for n, tensor in model.state_dict().items() if not torch.equal(tensor, wanted[n])
    ]
print("RESULT", json.dumps(differing))
