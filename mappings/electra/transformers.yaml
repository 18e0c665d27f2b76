version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:ElectraConfig
writes_config: true
prefixes: ["", electra.]
respell: {LayerNorm.gamma: LayerNorm.weight, LayerNorm.beta: LayerNorm.bias}
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
  "*embeddings.token_type_ids": a row of zeros, which the model makes itself
options: {hidden_act: any, layer_norm_eps: any, is_decoder: any}
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.LayerNorm
  projection: embeddings_project
  block.{i}.query: encoder.layer.{i}.attention.self.query
  block.{i}.key: encoder.layer.{i}.attention.self.key
  block.{i}.value: encoder.layer.{i}.attention.self.value
  block.{i}.attention_output: encoder.layer.{i}.attention.output.dense
  block.{i}.attention_norm: encoder.layer.{i}.attention.output.LayerNorm
  block.{i}.up: encoder.layer.{i}.intermediate.dense
  block.{i}.down: encoder.layer.{i}.output.dense
  block.{i}.output_norm: encoder.layer.{i}.output.LayerNorm
  discriminator.dense: discriminator_predictions.dense
  discriminator.output: discriminator_predictions.dense_prediction
  mlm.transform: generator_predictions.dense
  mlm.norm: generator_predictions.LayerNorm
  mlm.decoder: generator_lm_head
  classifier_dense: classifier.dense
  classifier: classifier
  span: qa_outputs
heads:
  base: {class: ElectraModel}
  masked_lm: {class: ElectraForMaskedLM}
  pretraining: {class: ElectraForPreTraining}
  classification:
    class: ElectraForSequenceClassification
    modules: {classifier: classifier.out_proj}
  token_tagging: {class: ElectraForTokenClassification}
  question_answering: {class: ElectraForQuestionAnswering}
