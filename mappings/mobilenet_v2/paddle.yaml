# paddle.vision
version: 1
extends: torchvision
convention: paddle
model: paddle.vision.models:MobileNetV2
arguments: {scale: =width, width_mult: null}
