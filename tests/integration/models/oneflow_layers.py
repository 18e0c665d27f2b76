from layer_cases import builders
from oneflow import nn

globals().update(builders(nn.Module, nn, 2))
