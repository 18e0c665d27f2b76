version: 1
about: EfficientNet B0 to B7
model_types: [timm_wrapper]
has_relatives: true
blocks:
  separable:
    depthwise: {use: normed_depthwise}
    .: {use: squeeze_excite}
    project: {use: normed_conv}
modules:
  stem: {use: normed_conv}
  first.{a}: {use: separable}
  stage.{s}.block.{b}.expand: {use: normed_conv}
  stage.{s}.block.{b}: {use: separable}
  last: {use: normed_conv}
  classifier: {kind: linear, shape: [labels, features]}
ragged: [b]
formulas:
  size: count('first') - 1 if features == 1280 else (features - 1152) // 128 if features < 1792 else (features - 768) // 256
# Many other networks are made of the same blocks.
holds_if: >-
  count('stage') == 6 and has('stage.0.block.0.squeeze')
  and dim('first.0.project.conv.weight', 0) == [16, 16, 16, 24, 24, 24, 32, 32][size]
  and sum(counts('stage', 'block')) == [15, 21, 21, 24, 30, 36, 42, 51][size]
inputs: {kind: image, feeds: [pixel_values], shape: [3, 64, 64]}
options: {global_pool: avg}
harmless: [num_features, pretrained_cfg, label_names, label_descriptions, do_pooling]
plain_names: {architecture: 'efficientnet_b\d'}  # timm's tf_ models pad otherwise
