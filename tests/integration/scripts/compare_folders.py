"""For each pair of folders: the tensors in which the models that transformers loads differ."""

import json
import sys

import torch
import transformers


def loaded(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    model_class = getattr(transformers, config.architectures[0])
    model, report = model_class.from_pretrained(folder, output_loading_info=True)
    return model.state_dict(), {*report["missing_keys"], *report["unexpected_keys"]}


differences = []
for folders in zip(sys.argv[1::2], sys.argv[2::2]):
    (ours, our_strays), (theirs, their_strays) = map(loaded, folders)
    stored = theirs.keys() - their_strays
    unlike = [name for name in stored if not torch.allclose(ours[name], theirs[name], atol=2e-3)]
    differences.append(sorted([*unlike, *our_strays - their_strays]))
print("RESULT", json.dumps(differences))
