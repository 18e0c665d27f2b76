version: 1
extends: transformers
convention: paddle
marker: DenseReluDense.wo
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:T5Config
prefixes: ["", t5.]
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
