version: 1
extends: torchvision
convention: oneflow
marker: classifier.6.weight
model: flowvision.models:vgg{depth}{suffix}
