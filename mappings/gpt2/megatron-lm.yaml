# Megatron-LM's names from before Megatron Core.
version: 1
extends: megatron
judge: null
respell:
  language_model.transformer: language_model.encoder
  .attention.: .self_attention.
modules:
  embeddings.word: language_model.embedding.word_embeddings
  embeddings.position: language_model.embedding.position_embeddings
  block.{i}.attention_norm: language_model.encoder.layers.{i}.input_layernorm
  block.{i}.attention:
    name: language_model.encoder.layers.{i}.self_attention.query_key_value
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    groups: heads
  block.{i}.attention_output: language_model.encoder.layers.{i}.self_attention.dense
  block.{i}.mlp_norm: language_model.encoder.layers.{i}.post_attention_layernorm
  block.{i}.up: language_model.encoder.layers.{i}.mlp.dense_h_to_4h
  block.{i}.down: language_model.encoder.layers.{i}.mlp.dense_4h_to_h
  norm: language_model.encoder.final_layernorm
  lm_head: language_model.output_layer
ignore:
  word_embeddings_for_head.weight: the last stage's copy of the embedding
ranks:
  "*word_embeddings*.weight": 0
  "*.output_layer.weight": 0
  "*.query_key_value.*": 0
  "*.dense_h_to_4h.*":
    axis: 0
    parts: >-
      dim('language_model.encoder.layers.0.mlp.dense_h_to_4h.weight', 0)
      // dim('language_model.encoder.layers.0.mlp.dense_4h_to_h.weight', 1)
  "*.self_attention.dense.weight": 1
  "*.dense_4h_to_h.weight": 1
