from layer_cases import builders
from mindspore import nn

globals().update(builders(nn.Cell, nn, 4, "construct"))
