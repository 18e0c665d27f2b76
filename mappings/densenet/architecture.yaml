version: 1
about: DenseNet 121 to 201
model_types: [timm_wrapper]
has_relatives: true
modules:
  stem.conv: {kind: conv2d, shape: [stem, 3, 7, 7], bias: false}
  stem.norm: batch_norm
  stage.{s}.block.{b}.step.{k}: {use: normed_conv}
  transition.{t}: {use: normed_conv}
  norm: batch_norm
  classifier: {kind: linear, shape: [labels, features]}
holds_if: count('stage') == 4
ragged: [b]
formulas:
  depths: counts('stage', 'block')
  depth: 5 + 2 * sum(depths)
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
options: {global_pool: avg}
harmless: [num_features, pretrained_cfg, label_names, label_descriptions, do_pooling]
plain_names: {architecture: 'densenet\d+'}
