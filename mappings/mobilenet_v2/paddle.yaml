# paddle.vision
version: 1
extends: torchvision
convention: paddle
marker: features.18.1._mean
model: paddle.vision.models:MobileNetV2
arguments: {scale: =width, width_mult: null}
