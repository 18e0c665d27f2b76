# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:AlbertConfig
writes_config: true
scope: tf_albert_model
prefixes: ["albert/{scope}/albert/"]
respell:
  position_embeddings/weight: position_embeddings/embeddings
  token_type_embeddings/weight: token_type_embeddings/embeddings
  word_embeddings/embeddings: word_embeddings/weight
ignore:
  "predictions/*/predictions/bias": a second bias, which the model never reads
may_lack: ["*predictions/bias"]
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
modules:
  embeddings.word: {name: embeddings/word_embeddings, names: {weight: weight}}
  embeddings.position: embeddings/position_embeddings
  embeddings.type: embeddings/token_type_embeddings
  embeddings.norm: embeddings/LayerNorm
  projection: encoder/embedding_hidden_mapping_in
  group.{g}.block.{i}.query: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/attention/query
  group.{g}.block.{i}.key: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/attention/key
  group.{g}.block.{i}.value: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/attention/value
  group.{g}.block.{i}.attention_output: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/attention/dense
  group.{g}.block.{i}.attention_norm: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/attention/LayerNorm
  group.{g}.block.{i}.up: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/ffn
  group.{g}.block.{i}.down: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/ffn_output
  group.{g}.block.{i}.output_norm: encoder/albert_layer_groups_._{g}/albert_layers_._{i}/full_layer_layer_norm
  pooler: pooler
  mlm.transform: predictions/{scope}/predictions/dense
  mlm.norm: predictions/{scope}/predictions/LayerNorm
  mlm.decoder: {name: "predictions/{scope}/predictions/decoder", only: [bias]}
  sentence_pair: sop_classifier/{scope}/sop_classifier/classifier
  classifier: classifier/{scope}/classifier
  span: qa_outputs/{scope}/qa_outputs
heads:
  base: {class: AlbertModel}
  masked_lm:
    class: AlbertForMaskedLM
    tensors: &shared  # the head holds the embedding layer, so Keras saves it again
      ^predictions/{scope}/albert/embeddings/word_embeddings/weight: embeddings.word.weight
      ^predictions/{scope}/albert/embeddings/position_embeddings/embeddings: embeddings.position.weight
      ^predictions/{scope}/albert/embeddings/token_type_embeddings/embeddings: embeddings.type.weight
      ^predictions/{scope}/albert/embeddings/LayerNorm/gamma: embeddings.norm.weight
      ^predictions/{scope}/albert/embeddings/LayerNorm/beta: embeddings.norm.bias
      predictions/{scope}/predictions/bias: {from: mlm.decoder.bias, write_only: true}
  pretraining:
    class: AlbertForPreTraining
    tensors: *shared
  classification: {class: AlbertForSequenceClassification}
  token_tagging: {class: AlbertForTokenClassification}
  question_answering: {class: AlbertForQuestionAnswering}
