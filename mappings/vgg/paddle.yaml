# paddle.vision
version: 1
extends: torchvision
convention: paddle
marker: classifier.6.weight
model: paddle.vision.models:vgg{depth}
arguments: {batch_norm: =normed}
