# keras.applications' ResNet50, 101 and 152, whose convolutions have biases.
version: 1
convention: keras
model: keras.applications:ResNet{depth}
arguments: {weights: "=None", classes: =labels, classifier_activation: "=None", input_shape: [64, 64, 3]}
feeds: {pixel_values: 0}
sets: {stride_first: true}
agreement:
  - images are channels-last. Load with by_name=True, and pass classifier_activation=None for logits.
  - it strides in each block's first convolution, as transformers does with downsample_in_bottleneck=True.
no_parity_when:
  not stride_first: this model strides in each block's first convolution, and the source in its second
  not bottleneck: this library has no ResNet 18 or 34
  groups > 1 or group_width != stem: this model has no grouped or wide blocks
respell: {probs: predictions}
options: {}
modules:
  stem.conv: conv1_conv
  stem.norm: conv1_bn
  stage.{s}.block.{b}.conv.{k}: conv{s+2}_block{b+1}_{k+1}_conv
  stage.{s}.block.{b}.norm.{k}: conv{s+2}_block{b+1}_{k+1}_bn
  stage.{s}.block.{b}.shortcut.conv: conv{s+2}_block{b+1}_0_conv
  stage.{s}.block.{b}.shortcut.norm: conv{s+2}_block{b+1}_0_bn
  classifier: predictions
heads:
  classification: {}
  base: {model: null}
