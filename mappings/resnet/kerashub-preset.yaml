# The same model as kerashub.yaml, in a preset.
version: 1
extends: kerashub
convention: keras3
default_for: []
backbone: keras_hub.models:ResNetBackbone
arguments: {backbone: null}
optional_arguments:
  input_conv_filters: [=stem]
  input_conv_kernel_sizes: ["=dim('stem.conv.weight', 2)"]
  stackwise_num_filters: [=stem, =2 * stem, =4 * stem, =8 * stem]
  stackwise_num_blocks: =depths
  stackwise_num_strides: [1, 2, 2, 2]
  block_type: "='bottleneck_block' if bottleneck else 'basic_block'"
  image_shape: [null, null, =channels]
reads_arguments:
  model_type: >-
    'resnet' if (block_type == 'basic_block' or block_type == 'bottleneck_block') and stackwise_num_strides == [1, 2, 2, 2]
    else 'another ResNet'
usual_arguments: {use_pre_activation: false}
agreement: []
no_parity_when:
  stem != 64: its first stage always has 64 channels
variants:
  bottleneck:  # Keras counts a shortcut's layers just before the last ones of their block
    true:
      numbered:
        conv2d: [conv1_conv, "stack{a}_block{b}_1_conv", "stack{a}_block{b}_2_conv", "stack{a}_block{b}_0_conv",
                 "stack{a}_block{b}_3_conv"]
        batch_normalization: [conv1_bn, "stack{a}_block{b}_1_bn", "stack{a}_block{b}_2_bn", "stack{a}_block{b}_0_bn",
                              "stack{a}_block{b}_3_bn"]
    false:
      numbered:
        conv2d: [conv1_conv, "stack{a}_block{b}_1_conv", "stack{a}_block{b}_0_conv", "stack{a}_block{b}_2_conv"]
        batch_normalization: [conv1_bn, "stack{a}_block{b}_1_bn", "stack{a}_block{b}_0_bn", "stack{a}_block{b}_2_bn"]
modules: {classifier: task/layers/dense}
heads:
  base: {model: "keras_hub.models:ResNetBackbone", arguments: null}
