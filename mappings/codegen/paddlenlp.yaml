version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:CodeGenConfig
options: {rotary_dim: any, layer_norm_epsilon: any}
