# Megatron Core's GPTModel with learnt positions and GELU.
version: 1
convention: torch
default_for: []
judge: Megatron Core
shares_config: false
reads_config: {num_attention_heads: heads, hidden_size: hidden, num_hidden_layers: layers}
options:
  activation_function: any
  layer_norm_epsilon: {key: norm_epsilon}
respell:
  # Transformer Engine fuses each norm into the layer after it.
  "*.self_attention.linear_qkv.layer_norm_*": "*.input_layernorm.*"
  "*.mlp.linear_fc1.layer_norm_*": "*.pre_mlp_layernorm.*"
ignore:
  "*_extra_state": the state of Transformer Engine's kernels
modules:
  embeddings.word: embedding.word_embeddings
  embeddings.position: embedding.position_embeddings
  block.{i}.attention_norm: decoder.layers.{i}.input_layernorm
  block.{i}.attention:
    name: decoder.layers.{i}.self_attention.linear_qkv
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    groups: heads
  block.{i}.attention_output: decoder.layers.{i}.self_attention.linear_proj
  block.{i}.mlp_norm: decoder.layers.{i}.pre_mlp_layernorm
  block.{i}.up: decoder.layers.{i}.mlp.linear_fc1
  block.{i}.down: decoder.layers.{i}.mlp.linear_fc2
  norm: decoder.final_layernorm
  lm_head: output_layer
heads:
  causal_lm: {}
ranks:
  embedding.word_embeddings.weight: 0
  output_layer.weight: 0
  "*.linear_qkv.[wb]*": 0
  "*.mlp.linear_fc1.[wb]*":
    axis: 0
    parts: dim('decoder.layers.0.mlp.linear_fc1.weight', 0) // dim('decoder.layers.0.mlp.linear_fc2.weight', 1)
  "*.linear_proj.weight": 1
  "*.mlp.linear_fc2.weight": 1
