"""Saves tiny random models as the hub has them: with labels, tokenizers and preprocessors."""

import sys
from pathlib import Path

import torch
from random_models import randomised
from random_models import transformers as t

OUT = Path(sys.argv[1])
CORPUS = ["The ferry left Dover at 10:45, and crossed to the other side.", "Café déjà vu, NASA!"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
LABELS = {"id2label": {0: "cat", 1: "dog", 2: "eel"}, "label2id": {"cat": 0, "dog": 1, "eel": 2}}
CHAT = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"


def save(name, model, *others):
    for own in (model, *others):
        own.save_pretrained(OUT / name)


torch.manual_seed(0)
pieces = t.BertTokenizer().train_new_from_iterator(CORPUS, 120)
config = t.BertConfig(**SIZES, **LABELS, vocab_size=len(pieces), max_position_embeddings=64)
save("bert", randomised(t.BertForSequenceClassification(config)), pieces)

special = ["<|im_start|>", "<|im_end|>"]
pairs = t.GPT2Tokenizer().train_new_from_iterator(CORPUS, 300, new_special_tokens=special)
pairs.chat_template = CHAT
ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0, "vocab_size": len(pairs)}
llama = randomised(t.LlamaForCausalLM(t.LlamaConfig(**SIZES, **ids, max_position_embeddings=64)))
llama.generation_config = t.GenerationConfig(eos_token_id=0, do_sample=True, temperature=0.6)
save("llama", llama.to(torch.bfloat16), pairs)
config = t.GPT2Config(n_embd=16, n_layer=2, n_head=2, n_positions=64, **ids)
save("gpt2", randomised(t.GPT2LMHeadModel(config)), pairs)

config = t.ViTConfig(**SIZES, **LABELS, image_size=32, patch_size=8)
pictures = t.ViTImageProcessor(size={"height": 32, "width": 32})
save("vit", randomised(t.ViTForImageClassification(config)), pictures)

halves = {f"{side}_{key}": own for side in ("encoder", "decoder")
          for key, own in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()}  # fmt: skip
config = t.WhisperConfig(
    d_model=16, num_mel_bins=8, max_source_positions=50, max_target_positions=32, **halves, **ids,
    decoder_start_token_id=1, suppress_tokens=None, begin_suppress_tokens=None,
)  # fmt: skip
sounds = t.WhisperFeatureExtractor(feature_size=8, chunk_length=1)
save("whisper", randomised(t.WhisperForConditionalGeneration(config)), sounds)
