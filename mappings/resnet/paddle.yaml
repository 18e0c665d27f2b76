# paddle.vision
version: 1
extends: torchvision
convention: paddle
model: paddle.vision.models.resnet:ResNet
arguments:
  block: "='@paddle.vision.models.resnet:BottleneckBlock' if bottleneck else '@paddle.vision.models.resnet:BasicBlock'"
  depth: =depth
  width: =group_width
  layers: null
  width_per_group: null
