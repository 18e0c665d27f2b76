version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:BloomConfig
writes_config: true
prefixes: ["", transformer.]
reads_config: {n_embed: hidden, num_attention_heads: heads}
modules:
  embedding: word_embeddings
  embedding_norm: word_embeddings_layernorm
  block.{i}.attention_norm: h.{i}.input_layernorm
  block.{i}.attention: h.{i}.self_attention.query_key_value
  block.{i}.attention_output: h.{i}.self_attention.dense
  block.{i}.mlp_norm: h.{i}.post_attention_layernorm
  block.{i}.up: h.{i}.mlp.dense_h_to_4h
  block.{i}.down: h.{i}.mlp.dense_4h_to_h
  norm: ln_f
  lm_head: lm_head
heads:
  base: {class: BloomModel}
  causal_lm: {class: BloomForCausalLM}
