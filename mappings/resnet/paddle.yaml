# paddle.vision
version: 1
extends: torchvision
convention: paddle
model: paddle.vision.models.resnet:ResNet
builds_if: depths == [2, 2, 2, 2] and not bottleneck or depths == [3, 4, 6, 3] or depths == [3, 4, 23, 3] and bottleneck
  or depths == [3, 8, 36, 3] and bottleneck
arguments:
  block: "='@paddle.vision.models.resnet:BottleneckBlock' if bottleneck else '@paddle.vision.models.resnet:BasicBlock'"
  depth: =depth
  width: =group_width
  layers: null
  width_per_group: null
