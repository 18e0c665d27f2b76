# KerasHub's layer names, in a TensorFlow checkpoint or a .h5 file.
version: 1
convention: tensorflow
default_for: [tensorflow, keras]
model: keras_hub.models:ResNetImageClassifier
arguments:
  num_classes: =labels
  backbone:
    call: keras_hub.models:ResNetBackbone
    arguments:
      input_conv_filters: [=stem]
      input_conv_kernel_sizes: [7]
      stackwise_num_filters: [=stem, =2 * stem, =4 * stem, =8 * stem]
      stackwise_num_blocks: =depths
      stackwise_num_strides: [1, 2, 2, 2]
      block_type: "='bottleneck_block' if bottleneck else 'basic_block'"
feeds: {pixel_values: 0}
agreement:
  - images are channels-last. Load a .h5 with by_name=True, into the backbone and then the classifier.
no_parity_when:
  stride_first and bottleneck: the source strides in each block's first convolution, and this model in its second
  groups > 1 or group_width != stem: this model has no grouped or wide blocks
omits: {conv2d: [bias]}
options: {}
modules:
  stem.conv: conv1_conv
  stem.norm: conv1_bn
  stage.{s}.block.{b}.conv.{k}: stack{s}_block{b}_{k+1}_conv
  stage.{s}.block.{b}.norm.{k}: stack{s}_block{b}_{k+1}_bn
  stage.{s}.block.{b}.shortcut.conv: stack{s}_block{b}_0_conv
  stage.{s}.block.{b}.shortcut.norm: stack{s}_block{b}_0_bn
  classifier: predictions
heads:
  classification: {}
  base: {model: null}
