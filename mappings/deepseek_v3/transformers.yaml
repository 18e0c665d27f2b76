# The names that transformers saves. Version 5 stacks the experts as it loads them.
version: 1
extends: llama/transformers
variants: null
words: {Family: DeepseekV3}
converts_on_load: true
options:
  num_experts_per_tok: any
  n_group: any
  topk_group: any
  norm_topk_prob: any
  routed_scaling_factor: any
  rope_interleave: any
  rope_beta_fast: any
  rope_beta_slow: any
  rope_mscale: any
  rope_mscale_all: any
unpaired: ["block.{i}.router", "block.{i}.router_bias", "block.{i}.expert.{e}.gate", "block.{i}.expert.{e}.up",
           "block.{i}.expert.{e}.down"]
modules:
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.query_down: layers.{i}.self_attn.q_a_proj
  block.{i}.query_norm: layers.{i}.self_attn.q_a_layernorm
  block.{i}.query_up: layers.{i}.self_attn.q_b_proj
  block.{i}.latent_down: layers.{i}.self_attn.kv_a_proj_with_mqa
  block.{i}.latent_norm: layers.{i}.self_attn.kv_a_layernorm
  block.{i}.latent_up: layers.{i}.self_attn.kv_b_proj
  block.{i}.router: layers.{i}.mlp.gate
  block.{i}.router_bias: layers.{i}.mlp.gate.e_score_correction_bias
  block.{i}.expert.{e}: {use: gated_projections, at: "layers.{i}.mlp.experts.{e}."}
  block.{i}.shared: {use: gated_projections, at: "layers.{i}.mlp.shared_experts."}
