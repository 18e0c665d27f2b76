version: 1
extends: bert/transformers
config_class: transformers:MPNetConfig
prefixes: ["", mpnet.]
options: {is_decoder: null}
modules:
  embeddings.type: null
  block.{i}.query: encoder.layer.{i}.attention.attn.q
  block.{i}.key: encoder.layer.{i}.attention.attn.k
  block.{i}.value: encoder.layer.{i}.attention.attn.v
  block.{i}.attention_output: encoder.layer.{i}.attention.attn.o
  block.{i}.attention_norm: encoder.layer.{i}.attention.LayerNorm
  relative_bias: encoder.relative_attention_bias
  mlm.transform: lm_head.dense
  mlm.norm: lm_head.layer_norm
  mlm.decoder: lm_head.decoder
tensors: {cls.predictions.bias: null, lm_head.bias: mlm.decoder.bias}
heads:
  base: {class: MPNetModel}
  masked_lm: {class: MPNetForMaskedLM}
  pretraining: null
  classification: null
  token_tagging: {class: MPNetForTokenClassification}
  question_answering: {class: MPNetForQuestionAnswering}
