version: 1
extends: torchvision
convention: oneflow
marker: layer4.0.bn2.running_mean
model: flowvision.models.resnet:ResNet
arguments:
  block: "='@flowvision.models.resnet:Bottleneck' if bottleneck else '@flowvision.models.resnet:BasicBlock'"
