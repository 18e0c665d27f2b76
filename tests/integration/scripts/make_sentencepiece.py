"""Trains a tiny SentencePiece model with Llama's special tokens, and one with Gemma's."""

import json
import sys

import sentencepiece

folder, text = sys.argv[1:3]
GEMMA = {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3}
GEMMA["user_defined_symbols"] = ["<img>", "<start_of_image>", "<end_of_image>", "<end_of_turn>"]
ids = {}
for kind, special in {"llama": {}, "gemma": GEMMA}.items():
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text, "Weights cross rivers."]),
        model_prefix=f"{folder}/{kind}",
        model_type="bpe",
        vocab_size=50,
        **special,
    )
    ids[kind] = sentencepiece.SentencePieceProcessor(f"{folder}/{kind}.model").encode(text)
print("RESULT", json.dumps(ids))
