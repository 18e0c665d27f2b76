"""Small encoders and T5s with trained tokenizers, and what transformers makes of a text."""

import json
import sys
from pathlib import Path

import sentencepiece
import torch
from random_models import randomised, transformers

OUT, TEXT, OTHER = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
CORPUS = [TEXT, OTHER, "Weights cross rivers on ferries, and 2026 ferries carry 12345 weights."] * 4
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
BERT = {**SIZES, "num_attention_heads": 4, "max_position_embeddings": 130, "layer_norm_eps": 1e-4}
ROBERTA = {**BERT, "type_vocab_size": 1}
T5 = {"d_model": 64, "d_kv": 32, "d_ff": 96, "num_layers": 3, "num_heads": 4}
T5 |= {"num_decoder_layers": 2, "decoder_start_token_id": 0}
# The model's class, its settings, its tokenizer, the one vocabulary file that stays, its pooling.
CASES = {
    "bert mean": ("BertModel", BERT, "Bert", "tokenizer.json", "mean_tokens"),
    "bert cls": ("BertModel", BERT, "Bert", "vocab.txt", "cls_token"),
    "bert classifier": ("BertForSequenceClassification", {**BERT, "num_labels": 3}, "Bert", "tokenizer.json", None),
    "roberta mean": ("RobertaModel", ROBERTA, "Roberta", "tokenizer.json", "mean_tokens"),
    "xlm-r cls": ("XLMRobertaModel", ROBERTA, "XLMRoberta", "sentencepiece.bpe.model", "cls_token"),
    "xlm-r reranker": ("XLMRobertaForSequenceClassification", {**ROBERTA, "num_labels": 1}, "XLMRoberta", "tokenizer.json", None),
    "t5": ("T5ForConditionalGeneration", T5, "T5", "spiece.model", None),
    "flan-t5": ("T5ForConditionalGeneration", {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}, "T5", "tokenizer.json", None),
}  # fmt: skip


def saved_tokenizer(kind, kept, folder):
    tokenizer_class = getattr(transformers, f"{kind}Tokenizer")
    if kind in ("Bert", "Roberta"):
        tokenizer = tokenizer_class().train_new_from_iterator(CORPUS, 90 if kind == "Bert" else 330)
        ids = tokenizer.get_vocab()
        if kept == "vocab.txt":
            (folder / kept).write_text("".join(f"{token}\n" for token in sorted(ids, key=ids.get)))
    else:
        name = "spiece" if kind == "T5" else "sentencepiece.bpe"
        special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if kind == "T5" else {}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS), model_prefix=folder / name, vocab_size=60,
            hard_vocab_limit=False, minloglevel=2, **special,
        )  # fmt: skip
        (folder / f"{name}.vocab").unlink()
        tokenizer = tokenizer_class.from_pretrained(folder, **({"extra_ids": 0} if special else {}))
        if kept == "tokenizer.json":
            (folder / f"{name}.model").unlink()
    if kept == "tokenizer.json":
        tokenizer.save_pretrained(folder)
    return tokenizer


def save_pooling(mode, folder):
    stages = {"Transformer": "", "Pooling": "1_Pooling"}
    stages |= {"Normalize": "2_Normalize"} if mode == "mean_tokens" else {}
    listed = [{"type": f"sentence_transformers.models.{s}", "path": p} for s, p in stages.items()]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))


@torch.no_grad()
def answer(model, tokenizer, pooling):
    texts = (TEXT, OTHER) if model.config.num_labels == 1 else (TEXT,)
    ids = tokenizer(*texts, return_tensors="pt")["input_ids"]
    if model.config.is_encoder_decoder:
        return continuation(model, tokenizer, ids)
    first = model(ids)[0][0]
    if pooling == "mean_tokens":
        return torch.nn.functional.normalize(first.mean(0), dim=0).tolist()
    return (first[0] if pooling else first).tolist()


def continuation(model, tokenizer, ids):
    """The greedy text and the likely first tokens, without their spaces."""

    def letters(tokens):
        return "".join(tokenizer.convert_ids_to_tokens(tokens)).replace("▁", "")

    first = (
        model(ids, decoder_input_ids=torch.tensor([[0]]), use_cache=False).logits[0, 0].softmax(-1)
    )
    likely = (first > 0.19 * first.max()).nonzero().tolist()
    greedy = model.generate(ids, max_new_tokens=6, do_sample=False, use_cache=False)[0, 1:].tolist()
    return {"greedy": letters(greedy), "likely": list(map(letters, likely))}


results = {}
for case, (name, settings, kind, kept, pooling) in CASES.items():
    model_class, folder = getattr(transformers, name), OUT / case
    folder.mkdir()
    tokenizer = saved_tokenizer(kind, kept, folder)
    model = model_class(model_class.config_class(**settings, vocab_size=len(tokenizer))).eval()
    if case == "flan-t5":  # transformers 5 builds it tied, whatever the config says
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
        model.config.tie_word_embeddings = False
    randomised(model)
    if case == "t5":  # or its logits are all but equal
        model.shared.weight.data *= 8
    model.save_pretrained(folder)
    if pooling:
        save_pooling(pooling, folder)
    results[case] = {"ids": tokenizer(TEXT)["input_ids"]}
    results[case]["answer"] = answer(model, tokenizer, pooling)
print("RESULT", json.dumps(results))
