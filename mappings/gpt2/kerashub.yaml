# Only a preset, or --layout, gets these names.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:GPT2Backbone
model: keras_hub.models:GPT2CausalLM
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =inner
  max_sequence_length: =positions
feeds: {input_ids: token_ids, attention_mask: padding_mask}
options: {}
modules:
  embeddings.word: layers/reversible_embedding
  embeddings.position: layers/position_embedding
  block.{i}.attention_norm: layers/transformer_decoder{_i}/_self_attention_layer_norm
  block.{i}:
    use: kerashub_attention
    at: layers/transformer_decoder{_i}/_self_attention_layer/
    sizes: {kv_heads: heads}
  block.{i}.mlp_norm: layers/transformer_decoder{_i}/_feedforward_layer_norm
  block.{i}.up: layers/transformer_decoder{_i}/_feedforward_intermediate_dense
  block.{i}.down: layers/transformer_decoder{_i}/_feedforward_output_dense
  norm: layers/layer_normalization
heads:
  causal_lm: {}
  base: {model: "keras_hub.models:GPT2Backbone"}
