from layer_cases import builders
from torch import nn

globals().update(builders(nn.Module, nn, 2))
