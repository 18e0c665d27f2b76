"""Runs the lines that each conversion printed, and then uses the model as its users would.

It imports nothing of weightferry's. A job's `task` is `ids` (tokenize), `greedy` (the tokens that
`generate` adds), `scores` (the first output, twice), `masked` or `image` (the top five).
"""

import json
import sys
from pathlib import Path

import numpy as np

framework, jobs = sys.argv[1], json.loads(Path(sys.argv[2]).read_text())
TENSORS = {"torch": "pt", "paddle": "pd", "tensorflow": "tf", "jax": "np"}[framework]
PLAIN = {"min_length": 0, "no_repeat_ngram_size": 0, "max_new_tokens": 8}


def first_output(result):
    tensor = result if hasattr(result, "shape") else result[0]
    return np.asarray(tensor.detach() if hasattr(tensor, "detach") else tensor)[0]


def greedy(model, tokenizer, text):
    if hasattr(model, "from_preset"):
        ids, model.preprocessor = np.asarray(tokenizer(text)), None
        model.compile(sampler="greedy")
        tokens = np.pad(ids, (0, 8))[None]
        inputs = {"token_ids": tokens, "padding_mask": np.arange(tokens.size)[None] < len(ids)}
        return np.asarray(model.generate(inputs, stop_token_ids=None)["token_ids"])[0, len(ids) :]
    inputs = tokenizer(text, return_tensors=TENSORS)
    if framework == "paddle":
        return model.generate(**inputs, **PLAIN, decode_strategy="greedy_search")[0][0].numpy()
    result = model.generate(**inputs, **PLAIN, do_sample=False, num_beams=1)
    start = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    return np.asarray(getattr(result, "sequences", result))[0, start:]


def use(job):
    exec("\n".join(job["lines"]), made := {})
    model, tokenizer, task = made["model"], made.get("tokenizer"), job["task"]
    if framework == "torch":
        model.float()
    if task == "image":
        picture = np.random.default_rng(0).integers(0, 256, (224, 224, 3), "u1")
        scores = first_output(model(**made["processor"](picture, return_tensors=TENSORS)))
        return np.argsort(-scores)[:5].tolist()
    if task == "greedy":
        tokens = greedy(model, tokenizer, job["text"]).tolist()
        end = getattr(tokenizer, "eos_token_id", None)  # Flax pads what follows it
        return tokens[: tokens.index(end)] if end in tokens else tokens
    if task == "ids" and hasattr(tokenizer, "from_preset"):
        return np.asarray(tokenizer(job["text"])).tolist()
    if task == "ids":
        return list(tokenizer(job["text"], add_special_tokens=False)["input_ids"])
    inputs = tokenizer(job["text"], return_tensors=TENSORS)
    if task == "scores":
        return [first_output(model(**inputs)).tolist() for _ in range(2)]
    return np.argsort(-first_output(model(**inputs))[2])[:5].tolist()


print("RESULT", json.dumps([use(job) for job in jobs]))
