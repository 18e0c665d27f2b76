# paddle.vision
version: 1
extends: torchvision
convention: paddle
model: paddle.vision.models:vgg{depth}
arguments: {batch_norm: =normed}
