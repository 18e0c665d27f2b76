version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
class: CLIPModel
config_class: transformers:CLIPConfig
writes_config: true
towers: {text: [text_model.], vision: [vision_model.]}
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
blocks:
  clip_block:
    .: {use: projections, at: self_attn.}
    attention_norm: layer_norm1
    ..: {use: numbered_mlp, at: mlp.}
    mlp_norm: layer_norm2
modules:
  text.embedding: embeddings.token_embedding
  text.position: embeddings.position_embedding
  text.block.{i}: {use: clip_block, at: "encoder.layers.{i}."}
  text.norm: final_layer_norm
  vision.class_token: embeddings.class_embedding
  vision.patches: embeddings.patch_embedding
  vision.position: embeddings.position_embedding
  vision.first_norm: pre_layrnorm
  vision.block.{j}: {use: clip_block, at: "encoder.layers.{j}."}
  vision.norm: post_layernorm
  text_projection: text_projection
  vision_projection: visual_projection
  logit_scale: logit_scale
