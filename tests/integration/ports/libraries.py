"""Other people's models, by name. `scrambled_NAME` is NAME with its modules renamed and reordered.

Text models are small. Each is given the same sizes in every library, and nothing else is changed.
"""

import importlib
import random
import re


def make(reference, *arguments, **keywords):
    place, _, name = reference.rpartition(":")
    return getattr(importlib.import_module(place), name)(*arguments, **keywords)


def configured(library, model, config, **settings):
    return make(f"{library}:{model}", make(f"{library}:{config}", **settings))


def mlx_model(family, **settings):
    module = importlib.import_module(f"mlx_lm.models.{family}")
    return module.Model(module.ModelArgs.from_dict({"model_type": family, **settings}))


def keras_application(name, side=64, package="keras", **more):
    shape = (side, side, 3)
    keywords = {"weights": None, "classes": 10, "classifier_activation": None, **more}
    return make(f"{package}.applications:{name}", input_shape=shape, **keywords)


SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
TEXT = {**SIZES, "intermediate_size": 48, "vocab_size": 101, "max_position_embeddings": 40}
BERT = {**TEXT, "type_vocab_size": 2}
LLAMA = {**TEXT, "num_key_value_heads": 2, "rms_norm_eps": 1e-6}
IMAGE = {**SIZES, "intermediate_size": 128, "image_size": 32, "patch_size": 8}
ENDS = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
BART = {f"{end}_{size}": n for end in ("encoder", "decoder") for size, n in ENDS.items()}
BART |= {"vocab_size": 101, "d_model": 32, "max_position_embeddings": 40}
SPECIAL = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
SOUND = {**SIZES, "intermediate_size": 48, "conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}
HUB = {"vocabulary_size": 101, "num_layers": 3, "hidden_dim": 32, "intermediate_dim": 48}
UNET = {
    "block_out_channels": (16, 32),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "down_block_types": ("DownBlock2D", "AttnDownBlock2D"),
    "up_block_types": ("AttnUpBlock2D", "UpBlock2D"),
}
TEXT_UNET = {
    **UNET,
    "cross_attention_dim": 24,
    "attention_head_dim": 2,
    "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D"),
}
CONFIGS = {
    "Bert": BERT,
    "Albert": {**BERT, "embedding_size": 16, "hidden_act": "gelu"},
    "Electra": {**BERT, "embedding_size": 16},
    "MPNet": TEXT,
    "DebertaV2": {**TEXT, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "DistilBert": {"vocab_size": 101, "dim": 32, "n_layers": 3, "n_heads": 4, "hidden_dim": 48},
    "GPT2": {"vocab_size": 101, "n_embd": 32, "n_layer": 3, "n_head": 4, "n_inner": 48},
    "Llama": LLAMA,
    "Qwen2": LLAMA,
    "T5": {
        "vocab_size": 101,
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 48,
        "num_layers": 2,
        "num_heads": 4,
    },
    "Bart": BART,
    "Roberta": BERT,
    "RoFormer": {**BERT, "embedding_size": 32},
    "MobileBert": {**BERT, "embedding_size": 16, "intra_bottleneck_size": 16},
    "XLNet": {"vocab_size": 101, "d_model": 32, "n_layer": 3, "n_head": 4, "d_inner": 48},
    "GPTJ": {"vocab_size": 101, "n_embd": 32, "n_layer": 3, "n_head": 4, "rotary_dim": 4},
    "OPT": {**TEXT, "ffn_dim": 48, "word_embed_proj_dim": 32},
    "Bloom": {"vocab_size": 101, "hidden_size": 32, "n_layer": 3, "n_head": 4},
    "Mistral": LLAMA,
    "Gemma": {**LLAMA, "head_dim": 8},
    "Mixtral": {**LLAMA, "num_local_experts": 4},
    "Pegasus": BART,
    "MBart": BART,
    "Ernie": BERT,
    "ConvBert": {**BERT, "embedding_size": 32},
    "Deberta": {**TEXT, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]},
    "MegatronBert": BERT,
    "Funnel": {"vocab_size": 101, "d_model": 32, "n_head": 4, "d_head": 8, "block_sizes": [2, 2]},
    "XLM": {"vocab_size": 101, "emb_dim": 32, "n_layers": 3, "n_heads": 4},
    "CTRL": {"vocab_size": 101, "n_embd": 32, "n_layer": 3, "n_head": 4, "dff": 48},
    "CodeGen": {"vocab_size": 101, "n_embd": 32, "n_layer": 3, "n_head": 4, "rotary_dim": 4},
    "GPTNeoX": TEXT,
    "Phi3": {**LLAMA, "pad_token_id": 0},
    "Qwen3": {**LLAMA, "head_dim": 8},
    "Cvt": {"embed_dim": [8, 12, 24], "depth": [1, 2, 3], "image_size": 64},
    "MobileViT": {"hidden_sizes": [16, 24, 32], "image_size": 64},
    "ConvNextV2": {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 2, 1], "image_size": 64},
    "RegNet": {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 2, 1], "groups_width": 8},
    "ResNet": {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 2, 1]},
    "Segformer": {"hidden_sizes": [8, 16, 40, 32]},
    "DeiT": IMAGE,
    "Data2VecVision": {**IMAGE, "use_relative_position_bias": True},
    "ViT": {**IMAGE, "layer_norm_eps": 1e-6},
    "Swin": {"image_size": 32, "patch_size": 2, "embed_dim": 16, "window_size": 4}
    | {"depths": [2, 2], "num_heads": [2, 4]},
    "ConvNext": {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 2, 1], "image_size": 64},
    "Whisper": {**BART, **SPECIAL, "num_mel_bins": 6, "max_source_positions": 10},
    "CLIP": {"text_config": {**TEXT, "eos_token_id": 2}, "vision_config": IMAGE},
    "Wav2Vec2": SOUND,
    "Hubert": SOUND,
    "Marian": {**BART, **SPECIAL},
    "Blenderbot": BART,
    "MT5": {"vocab_size": 101, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2},
    "XGLM": {"vocab_size": 101, "d_model": 32, "ffn_dim": 48, "num_layers": 3},
    "LayoutLM": BERT,
    "Longformer": {**BERT, "attention_window": 4},
    "RemBert": {**BERT, "input_embedding_size": 16},
    "OpenAIGPT": {"vocab_size": 101, "n_embd": 32, "n_layer": 3, "n_head": 4},
    "Esm": {**TEXT, "pad_token_id": 1, "position_embedding_type": "rotary"},
    "SwiftFormer": {"depths": [1, 1, 2, 1], "embed_dims": [8, 16, 24, 32], "image_size": 64},
    "FNet": {**BERT, "hidden_act": "gelu_new"},
    "SqueezeBert": {**BERT, "embedding_size": 32},
    "Nystromformer": {**BERT, "segment_means_seq_len": 8, "num_landmarks": 8},
    "Falcon": {**TEXT, "alibi": True, "bias": True, "multi_query": False, "parallel_attn": False},
    "Qwen3Moe": {**LLAMA, "head_dim": 8, "num_experts": 8, "num_experts_per_tok": 4}
    | {"moe_intermediate_size": 16},
    "Dinov2": {**IMAGE, "layer_norm_eps": 1e-6},
}
OTHERS = {
    "timm_vit": lambda: make(
        "timm.models:VisionTransformer", 32, 8, num_classes=10, embed_dim=32, depth=3, num_heads=4
    ),
    "transformers_ViTClassifier": lambda: configured(
        "transformers", "ViTForImageClassification", "ViTConfig", **CONFIGS["ViT"], num_labels=10
    ),
    "tf_ViTClassifier": lambda: configured(
        "transformers", "TFViTForImageClassification", "ViTConfig", **CONFIGS["ViT"], num_labels=10
    ),
    "torchvision_googlenet": lambda: make(
        "torchvision.models:googlenet", num_classes=10, aux_logits=False, init_weights=False
    ),
    "torchvision_vit": lambda: make(
        "torchvision.models:VisionTransformer", 32, 8, 3, 4, 32, 128, num_classes=10
    ),
    "kerashub_Mistral": lambda: make(
        "keras_hub.models:MistralBackbone", **HUB, num_query_heads=4, num_key_value_heads=2
    ),
    "kerashub_Mixtral": lambda: make(
        "keras_hub.models:MixtralBackbone", **HUB, num_query_heads=4, num_key_value_heads=2,
        num_experts=4, rope_max_wavelength=1_000_000,
    ),
    "kerashub_Roberta": lambda: make(
        "keras_hub.models:RobertaBackbone", **HUB, num_heads=4, max_sequence_length=38
    ),
    "kerashub_Bloom": lambda: make(
        "keras_hub.models:BloomBackbone", **HUB | {"intermediate_dim": 128}, num_heads=4
    ),
    "kerashub_GPTNeoX": lambda: make("keras_hub.models:GPTNeoXBackbone", **HUB, num_heads=4),
    "kerashub_Phi3": lambda: make(
        "keras_hub.models:Phi3Backbone", **HUB, num_query_heads=4, num_key_value_heads=2
    ),
    "kerashub_Qwen2": lambda: make(
        "keras_hub.models:QwenBackbone", **HUB, num_query_heads=4, num_key_value_heads=2
    ),
    "kerashub_Qwen3": lambda: make(
        "keras_hub.models:Qwen3Backbone", **HUB, num_query_heads=4, num_key_value_heads=2,
        head_dim=8,
    ),
    "kerashub_Bart": lambda: make(
        "keras_hub.models:BartBackbone", **HUB | {"num_layers": 2}, num_heads=4,
        max_sequence_length=40,
    ),
    "kerashub_T5": lambda: make(
        "keras_hub.models:T5Backbone", **HUB | {"num_layers": 2}, num_heads=4,
        use_gated_activation=False,
    ),
    "kerashub_Gemma": lambda: make(
        "keras_hub.models:GemmaBackbone", **HUB | {"intermediate_dim": 96},
        num_query_heads=4, num_key_value_heads=2, head_dim=8,
    ),
    "keras_ConvNeXtTiny": lambda: keras_application("ConvNeXtTiny", include_preprocessing=False),
    "kerashub_Albert": lambda: make(
        "keras_hub.models:AlbertBackbone", **HUB, num_heads=4, embedding_dim=16,
        max_sequence_length=40,
    ),
    "kerashub_OPT": lambda: make(
        "keras_hub.models:OPTBackbone", **HUB, num_heads=4, max_sequence_length=40
    ),
    "kerashub_FNet": lambda: make(
        "keras_hub.models:FNetBackbone", **HUB, max_sequence_length=40, num_segments=2
    ),
    "kerashub_Falcon": lambda: make(
        "keras_hub.models:FalconBackbone", **HUB | {"intermediate_dim": 128}, num_attention_heads=4
    ),
    "kerashub_Qwen3Moe": lambda: make(
        "keras_hub.models:Qwen3MoeBackbone", **HUB, num_query_heads=4, num_key_value_heads=2,
        head_dim=8, num_experts=8, moe_intermediate_dim=16,
    ),
    "kerashub_ViT": lambda: make(
        "keras_hub.models:ViTBackbone", (32, 32, 3), (8, 8), 3, 4, 32, 128
    ),
    "kerashub_Dinov2": lambda: make(
        "keras_hub.models:DINOV2Backbone", 8, 3, 32, 4, 128, image_shape=(32, 32, 3),
        position_embedding_shape=(32, 32, 3), apply_layernorm=True,
    ),
    "kerashub_resnet18": lambda: make(
        "keras_hub.models:ResNetImageClassifier", num_classes=10, backbone=make(
            "keras_hub.models:ResNetBackbone", [64], [7], [64, 128, 256, 512], [2] * 4,
            [1, 2, 2, 2], "basic_block",
        ),
    ),
    "keras_VGG16": lambda: keras_application("VGG16", 224),
    "keras_InceptionV3": lambda: keras_application("InceptionV3", 96),
    "keras_EfficientNetV2B0": lambda: keras_application(
        "EfficientNetV2B0", include_preprocessing=False
    ),
    "keras_MobileNetV3Small": lambda: keras_application(
        "MobileNetV3Small", include_preprocessing=False
    ),
    "keras_Xception": lambda: keras_application("Xception", 96),
    "paddlenlp_GPT2": lambda: configured(
        "paddlenlp.transformers", "GPTModel", "GPTConfig",
        **TEXT | {"max_position_embeddings": 1024, "hidden_act": "gelu"},
    ),
    "paddlenlp_DistilBert": lambda: configured(
        "paddlenlp.transformers", "DistilBertModel", "DistilBertConfig",
        **TEXT | {"max_position_embeddings": 512},
    ),
    "paddlenlp_LlamaFused": lambda: configured(
        "paddlenlp.transformers", "LlamaModel", "LlamaConfig",
        **LLAMA, fuse_attention_qkv=True, fuse_attention_ffn=True,
    ),
    "kerashub_Bert": lambda: make(
        "keras_hub.models:BertBackbone", **HUB, num_heads=4, max_sequence_length=40
    ),
    "kerashub_GPT2": lambda: make("keras_hub.models:GPT2Backbone", **HUB, num_heads=4),
    "kerashub_Llama": lambda: make(
        "keras_hub.models:LlamaBackbone", **HUB, num_query_heads=4, num_key_value_heads=2
    ),
    "mlx_Llama": lambda: mlx_model("llama", **LLAMA, tie_word_embeddings=False),
    "mlx_Qwen2": lambda: mlx_model("qwen2", **LLAMA, rope_theta=1e4, tie_word_embeddings=False),
    "mlx_Phi3": lambda: mlx_model("phi3", **LLAMA),
    "mlx_Gemma": lambda: mlx_model("gemma", **CONFIGS["Gemma"]),
    "mlx_GPT2": lambda: mlx_model(
        "gpt2", **CONFIGS["GPT2"], n_ctx=1024, n_positions=1024, layer_norm_epsilon=1e-5
    ),
    "diffusers_UNet": lambda: make("diffusers:UNet2DModel", **UNET),
    "diffusers_TextUNet": lambda: make("diffusers:UNet2DConditionModel", **TEXT_UNET),
    "kerashub_DistilBert": lambda: make(
        "keras_hub.models:DistilBertBackbone", **HUB, num_heads=4
    ),
}  # fmt: skip


def sized(size):
    """`Bert_base` has the published sizes, and `Bert_24` has 24 blocks."""
    if size == "base":
        widths = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
        return {**widths, **sized("12"), "vocab_size": 30522, "max_position_embeddings": 512}
    return {"num_hidden_layers": int(size)} if size else {}


def build(name):
    if name in OTHERS:
        return OTHERS[name]()
    library, _, model = name.partition("_")
    if library in ("transformers", "tf", "paddlenlp"):
        package = "paddlenlp.transformers" if library == "paddlenlp" else "transformers"
        prefix = "TF" if library == "tf" else ""
        model, _, size = model.partition("_")
        family, head = re.fullmatch("(.+?)(For[A-Z].*|LMHeadModel)?", model).groups("Model")
        settings = {**CONFIGS[family], **sized(size)}
        return configured(package, f"{prefix}{family}{head}", f"{family}Config", **settings)
    if library == "keras":
        return keras_application(model)
    if library == "tfkeras":
        return keras_application(model, package="tf_keras")
    if library == "paddleclas":
        return make(f"paddleclas.ppcls.arch.backbone:{model}", class_num=10)
    if library in ("timm", "mindcv"):
        return make(f"{library}:create_model", model, num_classes=10)
    package = "paddle.vision" if library == "paddle" else library
    return make(f"{package}.models:{model}", num_classes=10)


def scrambled(model, chance):
    """Its code still finds each module under the old name, but its files and its lists do not."""
    holder = next(
        (own for own in ("_modules", "_sub_layers", "_cells") if own in vars(model)), None
    )
    if holder is None:  # a Keras file counts its layers, and has no names to scramble
        return model
    below = vars(model)[holder]
    for module in filter(lambda own: own is not None, below.values()):
        scrambled(module, chance)
    if not hasattr(type(model), "__len__") and not any(name[-1].isdigit() for name in below):
        vars(model).update(below)
        modules = chance.sample(list(below.values()), len(below))
        below.clear()
        below.update((f"m{chance.getrandbits(32):x}x", module) for module in modules)
    return model


def __getattr__(name):
    if name.startswith("_"):
        raise AttributeError(name)
    if name.startswith("scrambled_"):
        return lambda: scrambled(build(name.removeprefix("scrambled_")), random.Random(0))
    return lambda: build(name)
