version: 1
convention: torch
model: timm.models.vision_transformer:VisionTransformer
arguments:
  img_size: =image_size
  patch_size: =patch
  in_chans: =channels
  embed_dim: =hidden
  depth: =layers
  num_heads: =heads
  mlp_ratio: =(inner + 0.5) / hidden
  num_classes: =labels
  norm_layer: {call: "functools:partial", positional: ["@torch.nn:LayerNorm"], arguments: {eps: =epsilon}}
feeds: {pixel_values: 0}
sets: {epsilon: 1.0e-6}
agreement:
  - layer norm's epsilon is 1e-6 here and 1e-12 in transformers by default; give both the source's.
options: {}
shares_config: false
modules:
  class_token: cls_token
  positions: pos_embed
  patches: patch_embed.proj
  block.{i}.attention_norm: blocks.{i}.norm1
  block.{i}.attention:
    name: blocks.{i}.attn.qkv
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
  block.{i}.attention_output: blocks.{i}.attn.proj
  block.{i}.mlp_norm: blocks.{i}.norm2
  block.{i}.up: blocks.{i}.mlp.fc1
  block.{i}.down: blocks.{i}.mlp.fc2
  norm: norm
  classifier: head
heads:
  classification: {}
  base: {model: null}
