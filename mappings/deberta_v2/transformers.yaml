version: 1
extends: bert/transformers
config_class: transformers:DebertaV2Config
prefixes: ["", deberta.]
options: null
modules:
  block.{i}.query: encoder.layer.{i}.attention.self.query_proj
  block.{i}.key: encoder.layer.{i}.attention.self.key_proj
  block.{i}.value: encoder.layer.{i}.attention.self.value_proj
  block.{i}.position_key: encoder.layer.{i}.attention.self.pos_key_proj
  block.{i}.position_query: encoder.layer.{i}.attention.self.pos_query_proj
  relative: encoder.rel_embeddings
  relative_norm: encoder.LayerNorm
  conv: encoder.conv.conv
  conv_norm: encoder.conv.LayerNorm
heads:
  base: {class: DebertaV2Model}
  masked_lm: null
  pretraining: null
  classification: {class: DebertaV2ForSequenceClassification}
  token_tagging: {class: DebertaV2ForTokenClassification}
  question_answering: {class: DebertaV2ForQuestionAnswering}
