# paddle.vision
version: 1
convention: paddle
model: paddle.vision.models:DenseNet
arguments: {layers: =depth, num_classes: =labels}
feeds: {pixel_values: 0}
options: {}
blocks:
  normed: {norm: _batch_norm, conv: _conv}
modules:
  stem: {use: normed, at: conv1_func.}
  stage.{s}.block.{b}.step.{k}: {use: normed, at: "db_conv_{s+2}.conv{s+2}_{b+1}.bn_ac_func{k+1}."}
  transition.{t}: {use: normed, at: "tr_conv{t+2}_blk.conv_ac_func."}
  norm: batch_norm
  classifier: out
