version: 1
about: ResNet 18 to 152, ResNeXt and Wide ResNet
model_types: [resnet, timm_wrapper]
modules:
  stem.conv: {kind: conv2d, shape: [stem, channels, _, _], bias: optional}
  stem.norm: batch_norm
  stage.{s}.block.{b}.conv.{k}: {kind: conv2d, bias: optional}
  stage.{s}.block.{b}.norm.{k}: batch_norm
  stage.{s}.block.{b}.shortcut.conv: {kind: conv2d, bias: optional, optional: true}
  stage.{s}.block.{b}.shortcut.norm: {kind: batch_norm, optional: true}
head_modules:
  classifier: {kind: linear, shape: [labels, features]}
heads:
  classification: {needs: [classifier]}
  base: {}
absorbs:  # a bias before a batch norm is the same as a lower mean
  stem.conv.bias: stem.norm.mean
  stage.{s}.block.{b}.conv.{k}.bias: stage.{s}.block.{b}.norm.{k}.mean
  stage.{s}.block.{b}.shortcut.conv.bias: stage.{s}.block.{b}.shortcut.norm.mean
holds_if: count('stage') == 4
config: {model_type: resnet}
config_keys:
  num_channels: channels
  embedding_size: stem
  depths: depths
  hidden_sizes: widths
  layer_type: block
  num_labels: labels
  downsample_in_bottleneck: stride_first
formulas:
  bottleneck: has('stage.0.block.0.conv.2')
  block: "'bottleneck' if bottleneck else 'basic'"
  depths: "[count('stage.0.block'), count('stage.1.block'), count('stage.2.block'), count('stage.3.block')]"
  depth: 2 + (3 if bottleneck else 2) * sum(depths)
  first: dim('stage.0.block.0.conv.2.weight' if bottleneck else 'stage.0.block.0.conv.1.weight', 0)
  widths: "[first, 2 * first, 4 * first, 8 * first]"
  groups: dim('stage.0.block.0.conv.0.weight', 0) // dim('stage.0.block.0.conv.1.weight', 1)
  group_width: dim('stage.0.block.0.conv.1.weight', 1)
  stride_first: false
inputs: {kind: image, feeds: [pixel_values], shape: [channels, 64, 64]}
ragged: [b]
options:
  hidden_act: relu
  downsample_in_first_stage: false
  global_pool: avg
harmless: [stage_names, out_features, out_indices, _out_features, _out_indices, num_features, pretrained_cfg,
           label_names, label_descriptions, do_pooling]
plain_names:  # timm's other ResNets have the same tensors, and other pools or activations
  architecture: '(tv_|ssl_|swsl_|gluon_|ig_)?(wide_)?(resnet\d+(_2|_v1b)?|resnext\d+_\d+x\d+d)'
