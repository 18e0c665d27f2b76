# Its model is built for one image size, and would interpolate its positions otherwise than torch
# does. So the table is interpolated here, for the size of the source's preprocessor.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:DINOV2Backbone
model: keras_hub.models:DINOV2Backbone
resized_to: input_size
optional_arguments:
  patch_size: =patch
  num_layers: =layers
  hidden_dim: =hidden
  num_heads: =heads
  intermediate_dim: =inner
  image_shape: [=input_size, =input_size, =channels]
  position_embedding_shape: [=input_size, =input_size]
usual_arguments: {num_register_tokens: 0, use_mask_token: true, use_swiglu_ffn: false,
                  antialias_in_interpolation: false, apply_layernorm: false}
sets: {epsilon: 1.0e-6}
options: {}
no_parity_when:
  epsilon != 1e-6: its norms always have the epsilon 1e-6
always: [mask_token]
ignore: {"*dinov2_embedding/vars/3": the table from which the model's positions were interpolated}
may_skip: [layers/dinov2_embedding/vars/2]  # it makes that anew
blocks:
  dinov2_block:
    attention_norm: norm1
    .: {use: kerashub_attention, at: attention/attention/, sizes: {kv_heads: heads}}
    attention_scale: layer_scale1/vars/0
    mlp_norm: norm2
    ..: {use: numbered_mlp, at: mlp/}
    mlp_scale: layer_scale2/vars/0
modules:
  class_token: layers/dinov2_embedding/vars/0
  mask_token: layers/dinov2_embedding/vars/1
  patches: layers/dinov2_embedding/patch_embeddings/projection
  block.{i}: {use: dinov2_block, at: "layers/dinov2_encoder/layers/dinov2_layer{_i}/"}
  norm: layers/layer_normalization
tensors:
  layers/dinov2_embedding/vars/2: {from: positions.weight, grid: input_size // patch}
  layers/dinov2_embedding/vars/3: {from: positions.weight, grid: input_size // patch, write_only: true}
unpaired: [class_token, mask_token, "block.{i}.attention_scale", "block.{i}.mlp_scale"]
heads:
  base: {}
