version: 1
extends: gemma/gguf
options:
  query_pre_attn_scalar: {only: ["=hidden // heads if layers == 46 else head_size"]}
  attn_logit_softcapping: any
  final_logit_softcapping: any
  sliding_window: any
  window_pattern: any
no_parity_when:
  not attn_logit_softcapping or not final_logit_softcapping: llama.cpp always caps Gemma 2's logits
modules:
  block.{i}.attention_output_norm: {name: "blk.{i}.post_attention_norm", plus: 1}
  block.{i}.mlp_output_norm: {name: "blk.{i}.post_ffw_norm", plus: 1}
