version: 1
extends: bert/transformers
config_class: transformers:ErnieConfig
prefixes: ["", ernie.]
modules: {embeddings.task: embeddings.task_type_embeddings}
heads:
  base: {class: ErnieModel}
  masked_lm: {class: ErnieForMaskedLM}
  pretraining: {class: ErnieForPreTraining}
  classification: {class: ErnieForSequenceClassification}
  token_tagging: {class: ErnieForTokenClassification}
  question_answering: {class: ErnieForQuestionAnswering}
