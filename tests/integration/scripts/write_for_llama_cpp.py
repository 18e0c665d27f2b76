"""Small models of each family with trained tokenizers, and what transformers makes of a text."""

import json
import sys
from pathlib import Path

import sentencepiece
import torch
from tiny_models import language_model, transformers

OUT, TEXT = Path(sys.argv[1]), sys.argv[2]
CORPUS = [TEXT, "Weights cross rivers on ferries, and 2026 ferries carry 12345 weights."] * 4
# K-quants need rows of 256. Heads are wider than the hidden size shares out, where they may be.
SIZES = {"vocab_size": 340, "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 3,
         "max_position_embeddings": 256, "rms_norm_eps": 1e-5, "pad_token_id": None}  # fmt: skip
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 8}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}


def rope(**parameters):
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0, **parameters}}


LLAMA3 = rope(rope_type="llama3", factor=4.0, low_freq_factor=1.0, high_freq_factor=3.0,
              original_max_position_embeddings=32)  # fmt: skip
YARN = rope(rope_type="yarn", factor=4.0, original_max_position_embeddings=64)
FACTORS = [1 + step / 8 for step in range(32)]
LONGROPE = rope(rope_type="longrope", short_factor=FACTORS, long_factor=[4 * f for f in FACTORS])
GEMMA3_ROPE = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    "full_attention": {"rope_type": "linear", "rope_theta": 5000.0, "factor": 2.0},
}
CASES = {
    "llama": ("llama", "sentencepiece", rope()),
    "llama 3": ("llama", "GPT2Tokenizer", {**LLAMA3, "tie_word_embeddings": True, "head_dim": 32}),
    "biased llama": ("llama", "LlamaTokenizer", {"attention_bias": True, "mlp_bias": True}),
    "mistral": ("mistral", "LlamaTokenizer", {**rope(rope_type="linear", factor=2.0), "sliding_window": None}),
    "mixtral": ("mixtral", "LlamaTokenizer", {"num_local_experts": 4}),
    "qwen2": ("qwen2", "Qwen2Tokenizer", YARN),
    "qwen2_moe": ("qwen2_moe", "Qwen2Tokenizer", {**EXPERTS, "shared_expert_intermediate_size": 96}),
    "qwen3": ("qwen3", "Qwen2Tokenizer", {"head_dim": 128, "tie_word_embeddings": True}),
    "qwen3_moe": ("qwen3_moe", "Qwen2Tokenizer", {**EXPERTS, "head_dim": 32, "norm_topk_prob": True}),
    "gemma": ("gemma", "GemmaTokenizer", {"head_dim": 32}),
    "gemma2": ("gemma2", "GemmaTokenizer", {**GEMMA, "head_dim": 256, "query_pre_attn_scalar": 256, "attn_logit_softcapping": 5.0, "final_logit_softcapping": 9.0}),
    "gemma3": ("gemma3_text", "GemmaTokenizer", {**GEMMA, "sliding_window_pattern": 2, "rope_parameters": GEMMA3_ROPE}),
    "phi3": ("phi3", "LlamaTokenizer", rope(partial_rotary_factor=0.5)),
    "long phi3": ("phi3", "LlamaTokenizer", {**LONGROPE, "original_max_position_embeddings": 256, "max_position_embeddings": 1024}),
    "gpt2": ("gpt2", "GPT2Tokenizer", {"n_inner": 96, "layer_norm_epsilon": 1e-3}),
}  # fmt: skip


def save_tokenizer(kind, folder):
    """Gives the ids of TEXT."""
    if kind in ("GPT2Tokenizer", "Qwen2Tokenizer"):
        tokenizer = getattr(transformers, kind)().train_new_from_iterator(CORPUS, 330)
        tokenizer.save_pretrained(folder)
        return tokenizer(TEXT)["input_ids"]
    is_gemma = kind == "GemmaTokenizer"
    gemma = {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3, "add_dummy_prefix": False}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_prefix=folder / "tokenizer", model_type="bpe",
        vocab_size=330, byte_fallback=True, minloglevel=2, **(gemma if is_gemma else {}),
        normalization_rule_name="identity", remove_extra_whitespaces=False,  # as Llama's
    )  # fmt: skip
    (folder / "tokenizer.vocab").unlink()
    if kind == "sentencepiece":
        return sentencepiece.SentencePieceProcessor(f"{folder}/tokenizer.model").encode(
            TEXT, add_bos=True
        )
    tokenizer = getattr(transformers, kind).from_pretrained(folder, add_bos_token=True)
    (folder / "tokenizer.model").unlink()
    tokenizer.save_pretrained(folder)
    return tokenizer(TEXT)["input_ids"]


def greedy(model, ids, allowed):
    """The next tokens. llama.cpp's server insists on valid text, so only words may be chosen."""
    tokens = []
    for _ in range(8):
        tokens.append(allowed[int(logits_after(model, ids + tokens)[allowed].argmax())])
    return tokens


@torch.no_grad()
def logits_after(model, ids):
    return model(torch.tensor([ids])).logits[0, -1]


results = {}
for case, (model_type, tokenizer, settings) in CASES.items():
    folder = OUT / case
    model = language_model(model_type, **SIZES | settings, attn_implementation="eager")
    for name, parameter in model.named_parameters():  # or a tied model only repeats its input
        parameter.data *= 0.2 if "embed" in name or "wte" in name else 1
    if case == "gpt2":  # it has neither
        del model.config.num_key_value_heads, model.config.rms_norm_eps
    model.save_pretrained(folder)
    ids = save_tokenizer(tokenizer, folder)
    words = list(range(270, 330))
    results[case] = {"ids": ids, "words": words, "tokens": greedy(model, ids, words)}
    results[case]["logits"] = logits_after(model, ids).tolist()
print("RESULT", json.dumps(results))
