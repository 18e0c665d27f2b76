version: 1
about: ConvNeXt
model_types: [convnext, timm_wrapper]
has_relatives: true
modules:
  stem.conv: {kind: conv2d, shape: [width0, channels, patch, patch]}
  stem.norm: layer_norm
  stage.{s}.block.{b}.depthwise: {kind: depthwise_conv2d, shape: ["width{s}", 1, kernel, kernel]}
  stage.{s}.block.{b}: {use: mlp, sizes: {hidden: "width{s}", inner: "4*width{s}"}}
  stage.{s}.block.{b}.scale: {kind: parameter, shape: ["width{s}"]}
  merge.{m}.norm: layer_norm
  merge.{m}.conv: conv2d
  norm: {kind: layer_norm, shape: [features]}
head_modules:
  classifier: {kind: linear, shape: [labels, features]}
heads:
  base: {}
  classification: {needs: [classifier]}
holds_if: kernel == 7 and count('stage') == 4
ragged: [b]
config: {model_type: convnext}
config_keys:
  hidden_sizes: widths
  depths: depths
  num_stages: stages
  num_channels: channels
  patch_size: patch
  num_labels: labels
formulas:
  stages: count('stage')
  size: "'large' if width0 == 192 else 'base' if width0 == 128 else 'small' if sum(depths) == 36 else 'tiny'"
  depths: counts('stage', 'block')
  widths: each('width', 'stage')
inputs: {kind: image, feeds: [pixel_values], shape: [channels, 64, 64]}
options: {hidden_act: gelu, layer_norm_eps: 1.0e-6, global_pool: avg}
harmless: [image_size, layer_scale_init_value, drop_path_rate, stage_names, out_features, out_indices,
           _out_features, _out_indices, num_features, pretrained_cfg, label_names, label_descriptions, do_pooling]
plain_names: {architecture: 'convnext_(tiny|small|base|large|xlarge)'}
