version: 1
about: the Vision Transformer
model_types: [vit, timm_wrapper]
modules:
  class_token: {kind: parameter, shape: [1, 1, hidden]}
  positions: {kind: parameter, shape: [1, tokens, hidden]}
  patches: {kind: conv2d, shape: [hidden, channels, patch, patch]}
  block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  block.{i}.key: *square
  block.{i}.value: *square
  block.{i}.attention_output: *square
  block.{i}.mlp_norm: *norm
  block.{i}.up: {kind: linear, shape: [inner, hidden]}
  block.{i}.down: {kind: linear, shape: [hidden, inner]}
  norm: *norm
  pooler: {kind: linear, shape: [hidden, hidden], optional: true}
head_modules:
  classifier: {kind: linear, shape: [labels, hidden]}
heads:
  base: {}
  classification: {needs: [classifier], unused: [pooler]}
config: {model_type: vit}
config_keys:
  hidden_size: hidden
  intermediate_size: inner
  num_hidden_layers: layers
  num_attention_heads: heads
  num_channels: channels
  patch_size: patch
  image_size: image_size
  num_labels: labels
  layer_norm_eps: epsilon
formulas:
  layers: count('block')
  image_size: patch * round(sqrt(tokens - 1))
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1, epsilon: 1.0e-6}
inputs: {kind: image, feeds: [pixel_values], shape: [channels, image_size, image_size]}
options:
  hidden_act: gelu
  pooler_act: tanh
  global_pool: token
harmless: [qkv_bias, encoder_stride, pooler_output_size, num_features, pretrained_cfg, label_names,
           label_descriptions, do_pooling,
           vocab_size, max_position_embeddings]  # sizes of text models, which no ViT reads
plain_names:  # timm's other ViTs may pool otherwise, or have another activation
  architecture: '(vit|deit)_[a-z]+_patch\d+_\d+'
