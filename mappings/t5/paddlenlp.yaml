version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:T5Config
prefixes: ["", t5.]
options:
  relative_attention_max_distance: null
  dense_act_fn: null
  scale_decoder_outputs: {only: [=tied]}
unties_when: not scale_decoder_outputs
no_parity_when:
  activation != 'relu' and activation != 'gated-gelu' and activation != 'gated-silu':
    this model has only the activations relu, gated-gelu and gated-silu
variants:
  tied:
    true: {modules: {lm_head: null}}
    false: {}
