version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:AlbertConfig
writes_config: true
prefixes: ["", transformer.]
always: [pooler]
ignore:
  "*embeddings.position_ids": the positions 0, 1, 2..., which the model makes itself
buffers:
  embeddings.position_ids: {fill: range, shape: [1, positions], dtype: int64}
no_parity_when:
  layer_norm_eps > 0.001: Paddle's layer norm takes no epsilon above 0.001
options:
  hidden_act:
    default: gelu
    only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, relu6, silu, swish, mish, sigmoid, tanh]
  layer_norm_eps: any
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.layer_norm
  projection: encoder.embedding_hidden_mapping_in
  group.{g}.block.{i}.query: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.query
  group.{g}.block.{i}.key: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.key
  group.{g}.block.{i}.value: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.value
  group.{g}.block.{i}.attention_output: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.dense
  group.{g}.block.{i}.attention_norm: encoder.albert_layer_groups.{g}.albert_layers.{i}.attention.layer_norm
  group.{g}.block.{i}.up: encoder.albert_layer_groups.{g}.albert_layers.{i}.ffn
  group.{g}.block.{i}.down: encoder.albert_layer_groups.{g}.albert_layers.{i}.ffn_output
  group.{g}.block.{i}.output_norm: encoder.albert_layer_groups.{g}.albert_layers.{i}.full_layer_layer_norm
  pooler: pooler
  mlm.transform: predictions.dense
  mlm.norm: predictions.layer_norm
  mlm.decoder: {name: predictions.decoder, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  sentence_pair: sop_classifier.classifier
  classifier: classifier
  span: qa_outputs
tensors:
  predictions.bias: mlm.decoder.bias
heads:
  base: {class: AlbertModel}
  masked_lm:
    class: AlbertForMaskedLM
    attributes: &epsilon {predictions.layer_norm._epsilon: =layer_norm_eps}
    agreement: &note
      - its head's layer norm ignores the config; set model.predictions.layer_norm._epsilon to its layer_norm_eps.
  pretraining: {class: AlbertForPretraining, attributes: *epsilon, agreement: *note}
  classification: {class: AlbertForSequenceClassification}
  token_tagging: {class: AlbertForTokenClassification}
  question_answering:
    class: AlbertForQuestionAnswering
    outputs: 1
    agreement:
      - its model returns the start logits twice (PaddleNLP 3.0.0b4); take the end logits from qa_outputs.
