version: 1
convention: keras3
default_for: [keras3]
backbone: keras_hub.models:{Family}Backbone
model: keras_hub.models:{Family}CausalLM
words: {Family: Gemma, family: gemma}
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_query_heads: =heads
  num_key_value_heads: =kv_heads
  hidden_dim: =hidden
  intermediate_dim: =2 * inner
  head_dim: =head_size
  layer_norm_epsilon: =epsilon
feeds: {input_ids: token_ids, attention_mask: padding_mask}
usual_arguments: {query_head_dim_normalize: true, use_post_ffw_norm: false, use_post_attention_norm: false,
                  use_sliding_window_attention: false, sliding_window_size: 4096}
options: {}
no_parity_when:
  rope_theta != 10000: its rotary wavelength is always 10,000
  epsilon != 1e-6: its blocks' norms always have the epsilon 1e-6
unpaired: [embedding]  # transformers' layer scales its own output
omits: {linear: [bias]}
modules:
  embedding: layers/reversible_embedding
  block.{i}: {use: kerashub_gemma_block, at: "layers/{family}_decoder_block{_i}/"}
  norm: layers/rms_normalization
heads:
  causal_lm: {}
  base: {model: "keras_hub.models:{Family}Backbone"}
