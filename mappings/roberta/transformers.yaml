version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:RobertaConfig
writes_config: true
prefixes: ["", roberta.]
respell: {LayerNorm.gamma: LayerNorm.weight, LayerNorm.beta: LayerNorm.bias}
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
  "*embeddings.token_type_ids": a row of zeros, which the model makes itself
options: {hidden_act: any, layer_norm_eps: any, is_decoder: any, pad_token_id: any}
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.LayerNorm
  block.{i}.query: encoder.layer.{i}.attention.self.query
  block.{i}.key: encoder.layer.{i}.attention.self.key
  block.{i}.value: encoder.layer.{i}.attention.self.value
  block.{i}.attention_output: encoder.layer.{i}.attention.output.dense
  block.{i}.attention_norm: encoder.layer.{i}.attention.output.LayerNorm
  block.{i}.up: encoder.layer.{i}.intermediate.dense
  block.{i}.down: encoder.layer.{i}.output.dense
  block.{i}.output_norm: encoder.layer.{i}.output.LayerNorm
  pooler: pooler.dense
  mlm.transform: lm_head.dense
  mlm.norm: lm_head.layer_norm
  mlm.decoder: lm_head.decoder
  classifier_dense: classifier.dense
  classifier: classifier
  span: qa_outputs
tensors:
  lm_head.bias: mlm.decoder.bias
heads:
  base: {class: RobertaModel}
  masked_lm: {class: RobertaForMaskedLM}
  classification:
    class: RobertaForSequenceClassification
    modules: {classifier: classifier.out_proj}
  token_tagging: {class: RobertaForTokenClassification}
  question_answering: {class: RobertaForQuestionAnswering}
