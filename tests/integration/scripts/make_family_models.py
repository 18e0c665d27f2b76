"""Saves a tiny random model of each newer family, as its library saves it for the hub.

Settings differ from their usual values where both libraries obey them, so that a lost one shows.
"""

import sys
from pathlib import Path

import torch
from random_models import HEADS, models, randomised, transformers

OUT = Path(sys.argv[1])
DECODER = {"base": "Model", "causal_lm": "ForCausalLM"}
BOTH = {**HEADS, "generation": "ForConditionalGeneration"}
VISION = {"base": "Model", "classification": "ForImageClassification"}
DEPTH = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
TOKENS = {"vocab_size": 53, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TEXT = {**DEPTH, "vocab_size": 53, "intermediate_size": 28, "max_position_embeddings": 24}
GROUPED = {**TEXT, **TOKENS, "num_key_value_heads": 2, "rms_norm_eps": 1e-5}
LLAMA = {**GROUPED, "rope_theta": 700.0}
MOE = {**LLAMA, "moe_intermediate_size": 12, "num_experts_per_tok": 2}
GEMMA = {
    **GROUPED,
    "rms_norm_eps": 1e-6,
    "head_dim": 6,
    "query_pre_attn_scalar": 6,
    "sliding_window": 5,
}
LATENT = {"q_lora_rank": 10, "kv_lora_rank": 6, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8}
ROUTING = {"n_routed_experts": 8, "n_group": 2, "topk_group": 1, "first_k_dense_replace": 1}
LINEAR = {"full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e6}}
LINEAR["sliding_attention"] = {"rope_type": "default", "rope_theta": 1e4}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 6}
YARN |= {"beta_fast": 32, "beta_slow": 1, "mscale": 1.0, "mscale_all_dim": 1.0}
SIDES = {"layers": 2, "attention_heads": 4, "ffn_dim": 28}
BART = {f"{side}_{size}": n for side in ("encoder", "decoder") for size, n in SIDES.items()}
BART |= {**TOKENS, "d_model": 16, "decoder_layers": 3, "decoder_start_token_id": 2}
EVEN = {**BART, "decoder_layers": 2}  # KerasHub's encoders and decoders have the same sizes
T5 = {"vocab_size": 53, "d_model": 16, "d_kv": 6, "d_ff": 28, "num_layers": 2, "num_heads": 4}
T5["decoder_start_token_id"] = 0
GENERATOR = {"base": "Model", "generation": "ForConditionalGeneration"}
CLASSIFIER = {"base": "Model", "classification": "ForSequenceClassification"}
WAV2VEC2 = {**DEPTH, "intermediate_size": 28, "num_conv_pos_embeddings": 8}
WAV2VEC2 |= {"conv_dim": [6, 6], "conv_stride": [20, 9], "conv_kernel": [10, 3]}
WAV2VEC2["num_conv_pos_embedding_groups"] = 2
DEBERTA = {**TEXT, "relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
V3 = {"position_buckets": 8, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
IMAGE = {**DEPTH, "image_size": 12, "patch_size": 4}
TOWERS = {"text_config": {**TEXT, **TOKENS}, "projection_dim": 16}
TOWERS["vision_config"] = {**IMAGE, "hidden_size": 24, "intermediate_size": 20}
SWIN = {"image_size": 32, "patch_size": 2, "embed_dim": 8, "window_size": 4}
FAMILIES = [
    ("biased_llama", "Llama", {**LLAMA, "attention_bias": True, "mlp_bias": True}, DECODER),
    ("qwen3", "Qwen3", {**LLAMA, "head_dim": 6}, DECODER),
    ("qwen3+tied", "Qwen3", {**LLAMA, "head_dim": 6, "tie_word_embeddings": True}, DECODER),
    ("qwen3_moe", "Qwen3Moe", {**MOE, "head_dim": 6, "num_experts": 5, "norm_topk_prob": True, "rms_norm_eps": 1e-6}, DECODER),
    ("qwen2_moe", "Qwen2Moe", {**MOE, "num_experts": 5, "shared_expert_intermediate_size": 20}, DECODER),
    ("mixtral", "Mixtral", {**LLAMA, "num_local_experts": 5, "num_experts_per_tok": 3}, DECODER),
    ("deepseek_v3", "DeepseekV3", {**MOE, **LATENT, **ROUTING, "v_head_dim": 6, "rope_scaling": YARN, "num_key_value_heads": 4, "rms_norm_eps": 1e-6}, DECODER),
    ("gemma", "Gemma", {**GROUPED, "rms_norm_eps": 1e-6, "head_dim": 6}, DECODER),
    ("gemma2", "Gemma2", {**GEMMA, "final_logit_softcapping": 3.0, "attn_logit_softcapping": None}, DECODER),
    ("gemma3", "Gemma3Text", {**GEMMA, "num_hidden_layers": 7, "rope_parameters": LINEAR}, {"base": "Model"}),
    ("phi3", "Phi3", LLAMA, DECODER),
    ("ernie4_5", "Ernie4_5", {**LLAMA, "head_dim": 6}, DECODER),
    ("bloom", "Bloom", {**TOKENS, "hidden_size": 16, "n_layer": 2, "n_head": 4}, DECODER),
    ("opt", "OPT", {**DEPTH, **TOKENS, "ffn_dim": 28, "max_position_embeddings": 24}, DECODER),
    ("codegen", "CodeGen", {**TOKENS, "n_embd": 32, "n_layer": 2, "n_head": 4, "rotary_dim": 4}, DECODER),
    ("ernie", "Ernie", {**TEXT, "use_task_id": True, "hidden_act": "relu"}, HEADS),
    ("roformer", "RoFormer", TEXT, HEADS),
    ("mpnet", "MPNet", TEXT, HEADS),
    ("deberta_v2", "DebertaV2", {**DEBERTA, "pooler_hidden_size": 16, "conv_kernel_size": 3, "conv_act": "gelu"}, HEADS),
    ("deberta_v2+v3", "DebertaV2", {**DEBERTA, **V3, "position_biased_input": False, "pooler_hidden_size": 16}, CLASSIFIER),
    ("megatron_bert", "MegatronBert", TEXT, HEADS),
    ("bart", "Bart", {**BART, "max_position_embeddings": 24, "pad_token_id": 1, "bos_token_id": 0}, BOTH),
    ("whisper", "Whisper", {**BART, "num_mel_bins": 6, "max_source_positions": 10}, BOTH),
    ("bart+even", "Bart", {**EVEN, "max_position_embeddings": 24, "pad_token_id": 1, "bos_token_id": 0}, GENERATOR),
    ("whisper+even", "Whisper", {**EVEN, "num_mel_bins": 6, "max_source_positions": 10}, GENERATOR),
    ("t5+even", "T5", T5, GENERATOR),
    ("t5+flan", "T5", {**T5, "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}, {"generation": "ForConditionalGeneration"}),
    ("roberta+xlmr", "XLMRoberta", {**TEXT, "type_vocab_size": 1, "layer_norm_eps": 1e-5}, CLASSIFIER),
    ("wav2vec2", "Wav2Vec2", WAV2VEC2, {"base": "Model", "ctc": "ForCTC"}),
    ("wav2vec2+large", "Wav2Vec2", {**WAV2VEC2, "feat_extract_norm": "layer", "conv_bias": True, "do_stable_layer_norm": True}, {"ctc": "ForCTC"}),
    ("clip", "CLIP", TOWERS, {"base": "Model"}),
    ("dinov2", "Dinov2", IMAGE, VISION),
    ("swin", "Swin", {**SWIN, "depths": [2, 3], "num_heads": [2, 4]}, VISION),
    ("convnext", "ConvNext", {"layer_norm_eps": 1e-6, "hidden_sizes": [8, 16, 24, 32], "depths": [1, 2, 3, 1]}, VISION),
    ("convnext+tiny", "ConvNext", {"layer_norm_eps": 1e-6}, {"classification": "ForImageClassification"}),
]  # fmt: skip
for family, prefix, sizes, heads in FAMILIES:
    classes = {head: getattr(transformers, prefix + suffix, None) for head, suffix in heads.items()}
    if family == "gemma3":
        classes["causal_lm"] = transformers.Gemma3ForCausalLM
    for head, model_class in classes.items():
        if model_class:
            labels = {"num_labels": 3} if head in ("classification", "token_tagging") else {}
            config = getattr(transformers, f"{prefix}Config")(**sizes, **labels)
            model = model_class(config)
            if family == "t5+flan":  # transformers 5 builds it tied, whatever the config says
                model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
                model.config.tie_word_embeddings = False
            randomised(model)
            if family == "bart+even" and head == "generation":  # as in every published BART
                model.final_logits_bias.zero_()
            model.save_pretrained(OUT / f"{family}.{head}")

for name, model in {
    "efficientnet": "efficientnet_b0",
    "efficientnet+b2": "efficientnet_b2",
    "densenet": "densenet121",
    "mobilenet_v3": "mobilenet_v3_small",
    "mobilenet_v3+large": "mobilenet_v3_large",
    "shufflenet_v2": "shufflenet_v2_x0_5",
    "regnet": "regnet_y_400mf",
    "regnet+x": "regnet_x_400mf",
}.items():
    (folder := OUT / f"{name}.base").mkdir()
    state = randomised(models.get_model(model, num_classes=7)).state_dict()
    torch.save(state, folder / "pytorch_model.bin")
