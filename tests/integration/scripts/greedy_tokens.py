"""The 24 tokens with which transformers continues a text, in float32."""

import json
import sys

from tiny_models import transformers

name, text = sys.argv[1:3]
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
tokens = model.generate(**ids, max_new_tokens=24, do_sample=False)[0, ids["input_ids"].shape[1] :]
print("RESULT", json.dumps(tokens.tolist()))
