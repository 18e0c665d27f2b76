version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:MPNetConfig
respell: null
always: [pooler]
options: {hidden_act: {only: [gelu, relu]}}
modules:
  embeddings.norm: embeddings.layer_norm
  block.{i}.query: encoder.layer.{i}.attention.q
  block.{i}.key: encoder.layer.{i}.attention.k
  block.{i}.value: encoder.layer.{i}.attention.v
  block.{i}.attention_output: encoder.layer.{i}.attention.o
  block.{i}.attention_norm: encoder.layer.{i}.attention.layer_norm
  block.{i}.up: encoder.layer.{i}.ffn
  block.{i}.down: encoder.layer.{i}.ffn_output
  block.{i}.output_norm: encoder.layer.{i}.layer_norm
  mlm.decoder: null
tensors:
  lm_head.bias: null
  lm_head.decoder_weight: mlm.decoder.weight
  lm_head.decoder_bias: mlm.decoder.bias
heads:
  masked_lm: {class: MPNetForMaskedLM, options: {hidden_act: null}}  # only one library's head follows the config
