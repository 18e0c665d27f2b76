version: 1
extends: bert/transformers
config_class: transformers:MegatronBertConfig
config: {model_type: megatron-bert}
modules:
  embeddings.norm: null
  block.{i}.attention_norm: encoder.layer.{i}.attention.ln
  block.{i}.output_norm: encoder.layer.{i}.ln
  norm: encoder.ln
heads:
  base: {class: MegatronBertModel}
  masked_lm: {class: MegatronBertForMaskedLM}
  pretraining: {class: MegatronBertForPreTraining}
  classification: {class: MegatronBertForSequenceClassification}
  token_tagging: {class: MegatronBertForTokenClassification}
  question_answering: {class: MegatronBertForQuestionAnswering}
