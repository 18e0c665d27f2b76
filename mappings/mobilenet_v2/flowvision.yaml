version: 1
extends: torchvision
convention: oneflow
marker: features.18.1.running_mean
model: flowvision.models:MobileNetV2
