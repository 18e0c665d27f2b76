"""Trains a tiny tokenizer of each kind, and saves it beside a copy of its model."""

import json
import shutil
import sys
from pathlib import Path

from random_models import transformers

MODELS, OUT = map(Path, sys.argv[1:3])
TEXT = sys.argv[3]
CLASSES = {
    "bert.masked_lm": "BertTokenizer",
    "ernie.classification": "BertTokenizer",
    "gpt2.causal_lm": "GPT2Tokenizer",
    "roberta.masked_lm": "RobertaTokenizer",
    "bart.generation": "BartTokenizer",
    "qwen3.causal_lm": "Qwen2Tokenizer",
    "llama.causal_lm": "GPT2Tokenizer",  # as SmolLM has
}
ids = {}
for name, tokenizer_class in CLASSES.items():
    shutil.copytree(MODELS / name, OUT / name)
    special = ["<|im_end|>"] if "qwen" in name else []
    tokenizer = getattr(transformers, tokenizer_class)().train_new_from_iterator(
        [TEXT, "Weights cross rivers."], 290, new_special_tokens=special
    )
    tokenizer.save_pretrained(OUT / name)
    ids[name] = tokenizer(TEXT, add_special_tokens=False)["input_ids"]
print("RESULT", json.dumps(ids))
