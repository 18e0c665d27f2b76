# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
extends: transformers
convention: keras
model: transformers:TF{class}
scope: tf_res_net_model
prefixes: ["resnet/{scope}/resnet/"]
options:
  hidden_act: {only: [gelu, gelu_new, relu, silu, swish]}
no_parity_when:
  stride_first and bottleneck: the source strides in each block's first convolution, and this model in its second
modules:
  stem.conv: embedder/embedder/convolution
  stem.norm: embedder/embedder/normalization
  stage.{s}.block.{b}.conv.{k}: encoder/stages.{s}/layers.{b}/layer.{k}/convolution
  stage.{s}.block.{b}.norm.{k}: encoder/stages.{s}/layers.{b}/layer.{k}/normalization
  stage.{s}.block.{b}.shortcut.conv: encoder/stages.{s}/layers.{b}/shortcut/convolution
  stage.{s}.block.{b}.shortcut.norm: encoder/stages.{s}/layers.{b}/shortcut/normalization
  classifier: classifier.1/{scope}/classifier.1
