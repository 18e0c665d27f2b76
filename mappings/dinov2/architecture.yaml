version: 1
extends: vit
about: DINOv2, without registers or SwiGLU
model_types: [dinov2, timm_wrapper]
has_relatives: true
modules:
  mask_token: {kind: parameter, shape: [1, hidden], optional: true}
  block.{i}.attention_scale: &scale {kind: parameter, shape: [hidden]}
  block.{i}.mlp_scale: *scale
  pooler: null
head_modules:
  classifier: {kind: linear, shape: [labels, 2*hidden]}  # it reads the class token and the patches' mean
heads:
  base: {unused: [mask_token]}
  classification: {needs: [classifier], unused: [mask_token]}
holds_if: round(sqrt(tokens - 1)) * round(sqrt(tokens - 1)) == tokens - 1
config: {model_type: dinov2}
config_keys: {intermediate_size: null, mlp_ratio: ratio}
formulas: {ratio: inner // hidden, input_size: image_size}
inputs: {kind: image, feeds: [pixel_values], shape: [channels, input_size, input_size]}
options: {pooler_act: null}
harmless: [layerscale_value, drop_path_rate, use_swiglu_ffn, use_mask_token, intermediate_size, apply_layernorm,
           reshape_hidden_states, stage_names, out_features, out_indices, _out_features, _out_indices]
plain_names: {architecture: 'vit_[a-z]+_patch14_dinov2'}
