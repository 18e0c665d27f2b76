version: 1
extends: torchvision
convention: mindspore
marker: layer4.0.bn2.moving_mean
model: mindcv.models.resnet:ResNet
arguments:
  block: "='@mindcv.models.resnet:Bottleneck' if bottleneck else '@mindcv.models.resnet:BasicBlock'"
  base_width: =group_width
  width_per_group: null
modules:
  stage.{s}.block.{b}.shortcut.conv: layer{s+1}.{b}.down_sample.0
  stage.{s}.block.{b}.shortcut.norm: layer{s+1}.{b}.down_sample.1
  classifier: classifier
