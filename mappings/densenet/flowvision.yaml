version: 1
extends: torchvision
convention: oneflow
model: flowvision.models:densenet{depth}
