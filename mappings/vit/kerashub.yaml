version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:ViTBackbone
model: keras_hub.models:ViTBackbone
optional_arguments:
  image_shape: [=image_size, =image_size, =channels]
  patch_size: [=patch, =patch]
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  mlp_dim: =inner
  layer_norm_epsilon: =epsilon
usual_arguments: {use_mha_bias: true, use_mlp_bias: true, use_class_token: true, use_patch_bias: true}
feeds: {pixel_values: 0}
options: {pooler_act: any}
lacks: [pooler]
blocks:
  vit_block:
    attention_norm: layer_norm_1
    .: {use: kerashub_attention, at: mha/, sizes: {kv_heads: heads}}
    mlp_norm: layer_norm_2
    up: mlp/dense_1
    down: mlp/dense_2
modules:
  class_token: layers/vi_t_patching_and_embedding/vars/0
  patches: layers/vi_t_patching_and_embedding/patch_embedding
  block.{i}: {use: vit_block, at: "layers/vi_t_encoder/encoder_layers/vi_t_encoder_block{_i}/"}
  norm: layers/vi_t_encoder/layer_norm
  classifier: task/layers/dense
tensors:
  layers/vi_t_patching_and_embedding/position_embedding/vars/0: {from: positions.weight, as: 1 n d -> n d}
unpaired: [class_token]
heads:
  base: {}
  classification:
    model: keras_hub.models:ViTImageClassifier
    arguments: {num_classes: =labels}
