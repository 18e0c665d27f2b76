version: 1
about: CLIP, with its text and vision towers
model_types: [clip]
modules:
  text.embedding: {kind: embedding, shape: [vocab, hidden]}
  text.position: {kind: embedding, shape: [positions, hidden]}
  text.block.{i}: {use: [attention, mlp]}
  text.norm: {kind: layer_norm, shape: [hidden]}
  vision.class_token: {kind: parameter, shape: [width]}
  vision.patches: {kind: conv2d, shape: [width, channels, patch, patch], bias: false}
  vision.position: {kind: embedding, shape: [tokens, width]}
  vision.first_norm: &norm {kind: layer_norm, shape: [width]}
  vision.block.{j}: {use: [attention, mlp], sizes: {hidden: width, inner: vision_inner}}
  vision.norm: *norm
  text_projection: {kind: linear, shape: [projection, hidden], bias: false}
  vision_projection: {kind: linear, shape: [projection, width], bias: false}
  logit_scale: parameter
config: {model_type: clip, text_config: {}, vision_config: {}}
config_keys:
  projection_dim: projection
  text_config.vocab_size: vocab
  text_config.hidden_size: hidden
  text_config.intermediate_size: inner
  text_config.num_hidden_layers: layers
  text_config.num_attention_heads: heads
  text_config.max_position_embeddings: positions
  text_config.eos_token_id: end_token
  vision_config.hidden_size: width
  vision_config.intermediate_size: vision_inner
  vision_config.num_hidden_layers: vision_layers
  vision_config.num_attention_heads: vision_heads
  vision_config.num_channels: channels
  vision_config.patch_size: patch
  vision_config.image_size: image_size
formulas:
  layers: count('text.block')
  vision_layers: count('vision.block')
  image_size: patch * round(sqrt(tokens - 1))
  heads: max(1, hidden // 64)  # as in every model that OpenAI published
  vision_heads: max(1, width // 64)
inputs:
  kind: tokens
  feeds: [input_ids, pixel_values]
  floats: {pixel_values: [channels, image_size, image_size]}
options:
  text_act: {usual: quick_gelu, keys: [text_config.hidden_act]}
  vision_act: {usual: quick_gelu, keys: [vision_config.hidden_act]}
  text_epsilon: {usual: 1.0e-5, keys: [text_config.layer_norm_eps]}
  vision_epsilon: {usual: 1.0e-5, keys: [vision_config.layer_norm_eps]}
harmless: [logit_scale_init_value, text_config.projection_dim, vision_config.projection_dim,
           text_config.is_decoder, vision_config.is_decoder]
