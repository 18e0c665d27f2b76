version: 1
about: the Swin Transformer
model_types: [swin, timm_wrapper]
has_relatives: true
modules:
  patches: {kind: conv2d, shape: [width0, channels, patch, patch]}
  patch_norm: {kind: layer_norm, shape: [width0]}
  stage.{s}.block.{b}: {use: [attention, mlp], sizes: {hidden: "width{s}", inner: "inner{s}"}}
  stage.{s}.block.{b}.position_bias: {kind: parameter, shape: [offsets, "heads{s}"]}
  merge.{m}.norm: layer_norm
  merge.{m}.reduction: {kind: linear, bias: false}
  norm: {kind: layer_norm, shape: [features]}
head_modules:
  classifier: {kind: linear, shape: [labels, features]}
heads:
  base: {}
  classification: {needs: [classifier]}
ragged: [b]
config: {model_type: swin}
config_keys:
  embed_dim: width0
  depths: depths
  num_heads: heads
  num_channels: channels
  patch_size: patch
  window_size: window
  image_size: image_size
  mlp_ratio: ratio
  num_labels: labels
formulas:
  depths: counts('stage', 'block')
  heads: each('heads', 'stage')
  window: (round(sqrt(offsets)) + 1) // 2
  ratio: inner0 / width0
  image_size: patch * window * features // width0  # the last stage is one window
inputs: {kind: image, feeds: [pixel_values], shape: [channels, image_size, image_size]}
options: {hidden_act: gelu, layer_norm_eps: 1.0e-5, global_pool: avg}
harmless: [hidden_size, num_layers, qkv_bias, drop_path_rate, use_absolute_embeddings, encoder_stride, path_norm,
           stage_names, out_features, out_indices, _out_features, _out_indices, num_features, pretrained_cfg,
           label_names, label_descriptions, do_pooling]
plain_names: {architecture: 'swin_[a-z]+_patch\d+_window\d+_\d+'}
