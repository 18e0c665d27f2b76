version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:BloomConfig
prefixes: ["", bloom.]
modules: {lm_head: null}
tensors: {lm_head.decoder_weight: lm_head.weight}
