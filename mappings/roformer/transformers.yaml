version: 1
extends: bert/transformers
config_class: transformers:RoFormerConfig
prefixes: ["", roformer.]
ignore:
  "*encoder.embed_positions.weight": the rotary sines and cosines, which the model makes itself
may_lack: ["*encoder.embed_positions.weight"]
options: {rotary_value: any}
modules: {embeddings.position: null, pooler: null}
heads:
  base: {class: RoFormerModel}
  masked_lm: {class: RoFormerForMaskedLM}
  pretraining: null
  classification: null  # its head is another than PaddleNLP's
  token_tagging: {class: RoFormerForTokenClassification}
  question_answering: {class: RoFormerForQuestionAnswering}
