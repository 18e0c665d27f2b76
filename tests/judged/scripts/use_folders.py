"""Runs the two lines that each conversion printed, and then uses the model as its users would.

A job's `task` is `ids` (tokenize), `greedy` (the next tokens), `masked` or `image` (the top five).
"""

import json
import sys
import types
from pathlib import Path

import numpy as np

framework, jobs = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
package = sys.modules["frameworks"] = types.ModuleType("frameworks")
package.__path__ = [str(Path(__file__).parents[3] / "converter" / "frameworks")]
runner = __import__(f"frameworks.{framework}.runner", fromlist=["RUNNER"]).RUNNER()
runner.before_libraries()
place = types.SimpleNamespace(device="cpu")


def token_ids(tokenizer, text):
    if hasattr(tokenizer, "from_preset"):
        return np.asarray(tokenizer(text)).tolist()
    return list(tokenizer(text, add_special_tokens=False)["input_ids"])


def logits(model, **inputs):
    tensors = {name: runner.tensor(np.array(values), place) for name, values in inputs.items()}
    if hasattr(model, "from_preset"):
        ids = tensors["input_ids"]
        result = model({"token_ids": ids, "padding_mask": ids * 0 + 1})
    else:
        getattr(model, "eval", lambda: None)()
        result = model(**tensors)
    return runner.values(runner.outputs(result)[0])[0]


def use(job):
    exec("\n".join(job["lines"]), made := {})
    model, task = made["model"], job["task"]
    if framework == "torch":
        model.float()
    if task == "image":
        image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), "f4")
        return np.argsort(-logits(model, pixel_values=image))[:5].tolist()
    ids = token_ids(made["tokenizer"], job["text"])
    if task == "masked":
        return ids, np.argsort(-logits(model, input_ids=[ids])[2])[:5].tolist()
    source, ids = (ids, [job["start"]]) if "start" in job else (None, ids)
    for _ in range(8 if task == "greedy" else 0):
        inputs = (
            {"input_ids": [source], "decoder_input_ids": [ids]} if source else {"input_ids": [ids]}
        )
        ids.append(int(logits(model, **inputs)[-1].argmax()))
    return ids


print("RESULT", json.dumps([use(job) for job in jobs]))
