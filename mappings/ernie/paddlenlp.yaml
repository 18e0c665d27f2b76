version: 1
extends: bert/paddlenlp
config_class: paddlenlp.transformers:ErnieConfig
prefixes: ["", ernie.]
no_parity_when: null
options: {layer_norm_eps: null, pool_act: null, task_id: any}
modules: {embeddings.task: embeddings.task_type_embeddings}
heads:
  base: {class: ErnieModel}
  masked_lm: {class: ErnieForMaskedLM}
  pretraining: {class: ErnieForPretraining}
  classification: {class: ErnieForSequenceClassification}
  token_tagging: {class: ErnieForTokenClassification}
  question_answering: {class: ErnieForQuestionAnswering}
