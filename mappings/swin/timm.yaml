version: 1
convention: torch
model: timm.models.swin_transformer:SwinTransformer
arguments:
  img_size: =image_size
  patch_size: =patch
  in_chans: =channels
  embed_dim: =width0
  depths: =depths
  num_heads: =heads
  window_size: =window
  mlp_ratio: =ratio
  num_classes: =labels
feeds: {pixel_values: 0}
options: {}
shares_config: false
ignore:
  "*.relative_position_index": the offsets within a window, which the model makes itself
  "*.attn_mask": the mask of shifted windows, which the model makes itself
modules:
  patches: patch_embed.proj
  patch_norm: patch_embed.norm
  stage.{s}.block.{b}.attention_norm: layers.{s}.blocks.{b}.norm1
  stage.{s}.block.{b}.position_bias: layers.{s}.blocks.{b}.attn.relative_position_bias_table
  stage.{s}.block.{b}: {use: fused_projections, at: "layers.{s}.blocks.{b}.attn."}
  stage.{s}.block.{b}.mlp_norm: layers.{s}.blocks.{b}.norm2
  stage.{s}.block.{b}.up: layers.{s}.blocks.{b}.mlp.fc1
  stage.{s}.block.{b}.down: layers.{s}.blocks.{b}.mlp.fc2
  merge.{m}.norm: layers.{m+1}.downsample.norm
  merge.{m}.reduction: layers.{m+1}.downsample.reduction
  norm: norm
  classifier: head.fc
heads:
  classification: {}
