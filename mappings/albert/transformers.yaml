version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:AlbertConfig
writes_config: true
prefixes: ["", albert.]
respell: {LayerNorm.gamma: LayerNorm.weight, LayerNorm.beta: LayerNorm.bias}
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
  "*embeddings.token_type_ids": a row of zeros, which the model makes itself
options: {hidden_act: any, layer_norm_eps: any}
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.LayerNorm
  projection: encoder.embedding_hidden_mapping_in
  group.{g}.block.{i}.query: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.query
  group.{g}.block.{i}.key: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.key
  group.{g}.block.{i}.value: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.value
  group.{g}.block.{i}.attention_output: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.dense
  group.{g}.block.{i}.attention_norm: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.LayerNorm
  group.{g}.block.{i}.up: encoder.albert_layer_groups.{g}.albert_layers.{i}.ffn
  group.{g}.block.{i}.down: encoder.albert_layer_groups.{g}.albert_layers.{i}.ffn_output
  group.{g}.block.{i}.output_norm: encoder.albert_layer_groups.{g}.albert_layers.{i}.full_layer_layer_norm
  pooler: pooler
  mlm.transform: predictions.dense
  mlm.norm: predictions.LayerNorm
  mlm.decoder: predictions.decoder
  sentence_pair: sop_classifier.classifier
  classifier: classifier
  span: qa_outputs
tensors:
  predictions.bias: mlm.decoder.bias
heads:
  base: {class: AlbertModel}
  masked_lm: {class: AlbertForMaskedLM}
  pretraining: {class: AlbertForPreTraining}
  classification: {class: AlbertForSequenceClassification}
  token_tagging: {class: AlbertForTokenClassification}
  question_answering: {class: AlbertForQuestionAnswering}
