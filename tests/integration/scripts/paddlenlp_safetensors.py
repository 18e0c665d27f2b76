"""PaddleNLP loads each folder, and saves what it read as safetensors of its own."""

import sys

from paddlenlp.transformers import LlamaForCausalLM

for folder in sys.argv[1:]:
    model = LlamaForCausalLM.from_pretrained(folder, dtype=folder.rpartition("/")[2])
    model.save_pretrained(f"{folder}-resaved", safe_serialization=True)
