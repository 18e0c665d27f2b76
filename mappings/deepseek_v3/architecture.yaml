version: 1
extends: llama
about: DeepSeek V3 and R1, with latent attention and shared experts
model_types: [deepseek_v3]
modules:
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.query_down: {kind: linear, shape: [query_rank, hidden], bias: false}
  block.{i}.query_norm: {kind: rms_norm, shape: [query_rank]}
  block.{i}.query_up: {kind: linear, shape: [query_width, query_rank], bias: false}
  block.{i}.latent_down: {kind: linear, shape: [latent_width, hidden], bias: false}
  block.{i}.latent_norm: {kind: rms_norm, shape: [latent_rank]}
  block.{i}.latent_up: {kind: linear, shape: [key_width, latent_rank], bias: false}
  block.{i}.attention_output: {kind: linear, shape: [hidden, value_width], bias: false}
  # The first blocks are dense, and the others have experts.
  block.{i}: {use: gated_mlp, bias: false, optional: true}
  block.{i}.router: {kind: linear, shape: [experts, hidden], bias: false, optional: true}
  block.{i}.router_bias: {kind: parameter, shape: [experts], optional: true}
  block.{i}.expert.{e}: {use: gated_mlp, bias: false, optional: true, sizes: {inner: expert_inner}}
  block.{i}.shared: {use: gated_mlp, bias: false, optional: true, sizes: {inner: shared_inner}}
config_keys:
  head_dim: null
  num_key_value_heads: kv_heads
  q_lora_rank: query_rank
  kv_lora_rank: latent_rank
  qk_rope_head_dim: rotary_size
  qk_nope_head_dim: plain_size
  v_head_dim: value_size
  n_routed_experts: experts
  n_shared_experts: shared_experts
  moe_intermediate_size: expert_inner
  first_k_dense_replace: dense_blocks
formulas:
  family: "'deepseek_v3'"
  head_size: null
  half_head: null
  rotary_size: latent_width - latent_rank
  heads: (query_width + value_width - key_width) // rotary_size
  kv_heads: heads
  plain_size: query_width // heads - rotary_size
  value_size: value_width // heads
  shared_experts: shared_inner // expert_inner
required: [dense_blocks]
trial: {heads: null}
partial_when: null
options:
  num_experts_per_tok: 8
  n_group: 8
  topk_group: 4
  norm_topk_prob: true
  routed_scaling_factor: 2.5
  rope_interleave: true
  scoring_func: sigmoid
  topk_method: noaux_tc
  moe_layer_freq: 1
  rope_beta_fast: {keys: [rope_scaling.beta_fast, rope_parameters.beta_fast], matters_if: &scaled rope_type != 'default'}
  rope_beta_slow: {keys: [rope_scaling.beta_slow, rope_parameters.beta_slow], matters_if: *scaled}
  rope_mscale: {keys: [rope_scaling.mscale, rope_parameters.mscale], matters_if: *scaled}
  rope_mscale_all: {keys: [rope_scaling.mscale_all_dim, rope_parameters.mscale_all_dim], matters_if: *scaled}
harmless: [head_dim, qk_head_dim, num_nextn_predict_layers, num_mtp_layers, ep_size, aux_loss_alpha, seq_aux,
           output_router_logits, auto_map]
