"""Says what torch makes of the inputs of `use_written_keras.py` and `use_written_nnx.py`."""

import json
import runpy
import sys

import numpy as np
import torch

models, random = runpy.run_path(sys.argv[1]), np.random.default_rng(0)


def loaded(name):
    model = models[name]().eval()
    model.load_state_dict(torch.load(f"{sys.argv[2]}/{name}.pt"))
    return model


ids = torch.tensor(random.integers(0, 12, (8, 9)))
logits = loaded("tagger")(ids, torch.ones_like(ids))["logits"]
_, votes = loaded("segmenter")(torch.tensor(random.standard_normal((3, 3, 15, 26), "f4")))
print("RESULT", json.dumps({"logits": logits.tolist(), "votes": votes.tolist()}))
