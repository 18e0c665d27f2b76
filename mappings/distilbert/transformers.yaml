version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:DistilBertConfig
writes_config: true
prefixes: ["", distilbert.]
respell: {LayerNorm.gamma: LayerNorm.weight, LayerNorm.beta: LayerNorm.bias}
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
  "*embeddings.token_type_ids": a row of zeros, which the model makes itself
options: {activation: any}
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.norm: embeddings.LayerNorm
  block.{i}.query: transformer.layer.{i}.attention.q_lin
  block.{i}.key: transformer.layer.{i}.attention.k_lin
  block.{i}.value: transformer.layer.{i}.attention.v_lin
  block.{i}.attention_output: transformer.layer.{i}.attention.out_lin
  block.{i}.attention_norm: transformer.layer.{i}.sa_layer_norm
  block.{i}.up: transformer.layer.{i}.ffn.lin1
  block.{i}.down: transformer.layer.{i}.ffn.lin2
  block.{i}.output_norm: transformer.layer.{i}.output_layer_norm
  mlm.transform: vocab_transform
  mlm.norm: vocab_layer_norm
  mlm.decoder: vocab_projector
  classifier_dense: pre_classifier
  classifier: classifier
  span: qa_outputs
heads:
  base: {class: DistilBertModel}
  masked_lm: {class: DistilBertForMaskedLM}
  classification: {class: DistilBertForSequenceClassification}
  token_tagging: {class: DistilBertForTokenClassification}
  question_answering: {class: DistilBertForQuestionAnswering}
