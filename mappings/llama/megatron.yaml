# Megatron Core's GPTModel with rotary positions and SwiGLU.
version: 1
convention: torch
default_for: []
judge: Megatron Core
shares_config: false
reads_config: {norm_epsilon: epsilon}
options:
  hidden_act: any
  partial_rotary_factor: any
  max_position_embeddings: any
respell:  # Transformer Engine fuses each norm into the layer after it
  self_attention.linear_qkv.layer_norm_weight: input_layernorm.weight
  mlp.linear_fc1.layer_norm_weight: pre_mlp_layernorm.weight
ignore:
  "*_extra_state": the state of Transformer Engine's kernels
modules:
  embedding: embedding.word_embeddings
  block.{i}.attention_norm: decoder.layers.{i}.input_layernorm
  block.{i}.attention:  # for each key head: its query heads, its key, its value
    name: decoder.layers.{i}.self_attention.linear_qkv
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    shares: [query_width, (rows - query_width) // 2, (rows - query_width) // 2]
    groups: heads * (rows - query_width) // 2 // query_width
  block.{i}.attention_output: decoder.layers.{i}.self_attention.linear_proj
  block.{i}.mlp_norm: decoder.layers.{i}.pre_mlp_layernorm
  block.{i}.mlp:
    name: decoder.layers.{i}.mlp.linear_fc1
    join: ["block.{i}.gate", "block.{i}.up"]
  block.{i}.down: decoder.layers.{i}.mlp.linear_fc2
  norm: decoder.final_layernorm
  lm_head: output_layer
heads:
  causal_lm: {}
ranks:
  embedding.word_embeddings.weight: 0
  output_layer.weight: 0
  "*.linear_qkv.[wb]*": 0
  "*.mlp.linear_fc1.[wb]*":  # two parts where it is gated
    axis: 0
    parts: dim('decoder.layers.0.mlp.linear_fc1.weight', 0) // dim('decoder.layers.0.mlp.linear_fc2.weight', 1)
  "*.linear_proj.weight": 1
  "*.mlp.linear_fc2.weight": 1
