"""Trains tiny SentencePiece models with the special tokens of Llama, Gemma and ALBERT."""

import json
import sys

import sentencepiece

folder, text = sys.argv[1:3]
GEMMA = {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3}
GEMMA["user_defined_symbols"] = ["<img>", "<start_of_image>", "<end_of_image>", "<end_of_turn>"]
ALBERT = {"pad_id": 3, "user_defined_symbols": ["[CLS]", "[SEP]", "[MASK]"]}
ids = {}
for kind, special in {"llama": {}, "gemma": GEMMA, "albert": ALBERT}.items():
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([text, "Weights cross rivers."]),
        model_prefix=f"{folder}/{kind}",
        model_type="bpe",
        vocab_size=50,
        **special,
    )
    cleaned = text.lower().replace("é", "e") if kind == "albert" else text
    ids[kind] = sentencepiece.SentencePieceProcessor(f"{folder}/{kind}.model").encode(cleaned)
print("RESULT", json.dumps(ids))
