"""Saves tiny random models as the hub has them, and a picture and a sound to ask them about."""

import json
import sys
import wave
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from random_models import randomised
from random_models import transformers as t

OUT = Path(sys.argv[1])
CORPUS = ["The ferry left Dover at 10:45, and crossed to the other side.", "Café déjà vu, NASA!"]
SPECIAL = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "<mask>": 4}
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
WIDE = {**SIZES, "intermediate_size": 24}
HALVES = {f"{side}_{key}": own for side in ("encoder", "decoder")
          for key, own in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()}  # fmt: skip


def save(name, model, *others):
    for own in (randomised(model), *others):
        own.save_pretrained(OUT / name)


torch.manual_seed(0)
pieces = t.BertTokenizer().train_new_from_iterator(CORPUS, 120)
words = {"vocab_size": len(pieces), "max_position_embeddings": 64, "num_labels": 3}
save("bert", t.BertForSequenceClassification(t.BertConfig(**WIDE, **words)), pieces)
cased = t.DistilBertTokenizer(do_lower_case=False).train_new_from_iterator(CORPUS, 90)
words["vocab_size"] = len(cased)
config = t.DistilBertConfig(dim=16, n_layers=2, n_heads=2, hidden_dim=24, **words)
save("distilbert", t.DistilBertForSequenceClassification(config), cased)

pairs = t.RobertaTokenizer(vocab=SPECIAL, merges=[]).train_new_from_iterator(CORPUS, 300)
ids = {f"{kind}_token_id": getattr(pairs, f"{kind}_token_id") for kind in ("bos", "eos", "pad")}
words |= {"vocab_size": len(pairs), **ids}
config = t.RobertaConfig(**WIDE, **words, type_vocab_size=1)
save("roberta", t.RobertaForSequenceClassification(config), pairs)
config = t.LlamaConfig(**WIDE, **words)
randomised(t.LlamaForCausalLM(config)).to(torch.bfloat16).save_pretrained(OUT / "llama")
pairs.save_pretrained(OUT / "llama")
config = t.T5Config(
    d_model=16, d_kv=8, d_ff=24, num_layers=2, num_heads=2, vocab_size=len(pairs), **ids,
    decoder_start_token_id=0,
)  # fmt: skip
save("t5", t.T5ForConditionalGeneration(config), pairs)

stages = {"hidden_sizes": [256, 512, 1024, 2048], "depths": [1, 1, 1, 1]}
pictures = t.ConvNextImageProcessor(size={"shortest_edge": 48})
save("resnet", t.ResNetForImageClassification(t.ResNetConfig(**stages, num_labels=3)), pictures)
pictures = t.BitImageProcessor(size={"shortest_edge": 40}, crop_size={"height": 32, "width": 32})
save("dinov2", t.Dinov2Model(t.Dinov2Config(**SIZES, image_size=48, patch_size=8)), pictures)
config = t.DetrConfig(
    backbone_config=t.ResNetConfig(hidden_sizes=[16], depths=[1]), d_model=32, num_queries=4,
    **HALVES,
)  # fmt: skip
pictures = t.DetrImageProcessor(size={"shortest_edge": 64, "longest_edge": 96})
save("detr", t.DetrForObjectDetection(config), pictures)
timm.models.save_for_hf(
    randomised(timm.create_model("test_efficientnet")), OUT / "timm", safe_serialization=True
)

(letters := OUT / "letters.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "A": 3}))
config = t.Wav2Vec2Config(
    **WIDE, vocab_size=4, conv_dim=[8, 8], conv_stride=[5, 4], conv_kernel=[10, 4],
    num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=2,
)  # fmt: skip
sounds = t.Wav2Vec2FeatureExtractor(), t.Wav2Vec2CTCTokenizer(str(letters))
save("wav2vec2", t.Wav2Vec2ForCTC(config), *sounds)

random = np.random.default_rng(0)
blotches = Image.fromarray(random.integers(0, 256, (3, 4, 3), "u1"))
blotches.resize((130, 100), Image.BICUBIC).save(OUT / "picture.png")
with wave.open(str(OUT / "sound.wav"), "wb") as sound:
    sound.setparams((1, 2, 16000, 0, "NONE", ""))
    sound.writeframes(random.integers(-9000, 9000, 3000).astype("i2").tobytes())
