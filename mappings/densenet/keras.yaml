# keras.applications' layer names, in a TensorFlow checkpoint or a .h5 file.
version: 1
convention: tensorflow
default_for: [tensorflow, keras]
model: keras.applications:DenseNet{depth}
arguments: {weights: null, classes: =labels, classifier_activation: null, input_shape: [64, 64, 3]}
feeds: {pixel_values: 0}
options: {}
agreement:
  - images are channels-last. Load a .h5 with by_name=True.
modules:
  stem.conv: conv1_conv
  stem.norm: conv1_bn
  stage.{s}.block.{b}.step.{k}.norm: conv{s+2}_block{b+1}_{k}_bn
  stage.{s}.block.{b}.step.{k}.conv: conv{s+2}_block{b+1}_{k+1}_conv
  transition.{t}.norm: pool{t+2}_bn
  transition.{t}.conv: pool{t+2}_conv
  norm: bn
  classifier: predictions
