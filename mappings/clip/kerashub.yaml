version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:CLIPBackbone
model: keras_hub.models:CLIPBackbone
optional_arguments:
  projection_dim: =projection
  text_encoder:
    call: keras_hub.models:CLIPTextEncoder
    arguments: {vocabulary_size: =vocab, embedding_dim: =hidden, hidden_dim: =hidden, num_layers: =layers,
                num_heads: =heads, intermediate_dim: =inner, intermediate_activation: =text_act,
                max_sequence_length: =positions}
  vision_encoder:
    call: keras_hub.models:CLIPVisionEncoder
    arguments: {patch_size: =patch, hidden_dim: =width, num_layers: =vision_layers, num_heads: =vision_heads,
                intermediate_dim: =vision_inner, intermediate_activation: =vision_act,
                image_shape: [=image_size, =image_size, =channels]}
output_names: {vision_logits: logits_per_image, text_logits: logits_per_text}
options:
  text_act: &activations {only: [quick_gelu, gelu]}
  vision_act: *activations
adjustments:
  "True": ["model.text_encoder.layer_norm.epsilon = 1e-5  # it has 1e-6, unlike the other norms"]
no_parity_when:
  end_token != 2 and end_token != vocab - 1: it finds the end of a text by the highest id
towers: {text: [layers/clip_text_encoder/layers/], vision: [layers/clip_vision_encoder/layers/]}
buffers:
  layers/clip_vision_encoder/layers/clip_vision_embedding/vars/1: {shape: [1, tokens], dtype: int32, fill: range}
ignore:
  "*/clip_vision_embedding/vars/1": the positions 0, 1, 2..., which other models make themselves
blocks:
  clip_block:
    attention_norm: layer_norm_1
    .: {use: kerashub_attention, at: attention/, sizes: {kv_heads: heads}}
    mlp_norm: layer_norm_2
    up: dense_1
    down: dense_2
modules:
  text.embedding: token_and_position_embedding/token_embedding
  text.position: token_and_position_embedding/position_embedding
  text.block.{i}: {use: clip_block, at: "clip_encoder_layer{_i}/"}
  text.norm: layer_normalization
  vision.class_token: clip_vision_embedding/vars/0
  vision.patches: clip_vision_embedding/patch_embedding
  vision.position: clip_vision_embedding/position_embedding
  vision.first_norm: layer_normalization
  vision.block.{j}: {use: clip_block, at: "clip_encoder_layer{_j}/", sizes: {heads: vision_heads}}
  vision.norm: layer_normalization_1
  vision_projection: layers/dense
  text_projection: layers/dense_1
  logit_scale: layers/clip_head/vars/0
unpaired: [text.position, vision.norm, vision.class_token, logit_scale]  # it norms every token, not only the first
