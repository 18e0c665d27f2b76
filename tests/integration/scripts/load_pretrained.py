"""Loads folders as a user of transformers would, reports what did not fit, and saves them again."""

import json
import sys
from pathlib import Path

import transformers

problems = {}
for folder in sorted(Path(sys.argv[1]).iterdir()):
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    model_class = getattr(transformers, f"TF{name}" if (folder / "tf_model.h5").exists() else name)
    model, loading = model_class.from_pretrained(folder, output_loading_info=True)
    problems[folder.name] = [
        str(item) for items in loading.values() for item in items if "dropout" not in item
    ]
    model.save_pretrained(folder / "resaved")
print("RESULT", json.dumps(problems))
