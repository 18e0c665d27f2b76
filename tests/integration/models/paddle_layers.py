from layer_cases import builders
from paddle import nn

globals().update(builders(nn.Layer, nn, 3))
