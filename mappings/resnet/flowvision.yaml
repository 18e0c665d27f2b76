version: 1
extends: torchvision
convention: oneflow
model: flowvision.models.resnet:ResNet
arguments:
  block: "='@flowvision.models.resnet:Bottleneck' if bottleneck else '@flowvision.models.resnet:BasicBlock'"
