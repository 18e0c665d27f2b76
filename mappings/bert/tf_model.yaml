# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:BertConfig
writes_config: true
scope: tf_bert_model
prefixes: ["bert/{scope}/bert/"]
respell:
  position_embeddings/weight: position_embeddings/embeddings
  token_type_embeddings/weight: token_type_embeddings/embeddings
  word_embeddings/embeddings: word_embeddings/weight
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
  is_decoder: any
modules:
  embeddings.word: {name: embeddings/word_embeddings, names: {weight: weight}}
  embeddings.position: embeddings/position_embeddings
  embeddings.type: embeddings/token_type_embeddings
  embeddings.norm: embeddings/LayerNorm
  block.{i}.query: encoder/layer_._{i}/attention/self/query
  block.{i}.key: encoder/layer_._{i}/attention/self/key
  block.{i}.value: encoder/layer_._{i}/attention/self/value
  block.{i}.attention_output: encoder/layer_._{i}/attention/output/dense
  block.{i}.attention_norm: encoder/layer_._{i}/attention/output/LayerNorm
  block.{i}.up: encoder/layer_._{i}/intermediate/dense
  block.{i}.down: encoder/layer_._{i}/output/dense
  block.{i}.output_norm: encoder/layer_._{i}/output/LayerNorm
  pooler: pooler/dense
  mlm.transform: mlm___cls/{scope}/mlm___cls/predictions/transform/dense
  mlm.norm: mlm___cls/{scope}/mlm___cls/predictions/transform/LayerNorm
  mlm.decoder: {name: "mlm___cls/{scope}/mlm___cls/predictions", only: [bias]}
  sentence_pair: nsp___cls/{scope}/nsp___cls/seq_relationship
  classifier: classifier/{scope}/classifier
  span: qa_outputs/{scope}/qa_outputs
heads:
  base: {class: BertModel}
  masked_lm:
    class: BertForMaskedLM
    tensors: &shared  # the head holds the embedding layer, so Keras saves it again
      ^mlm___cls/{scope}/bert/embeddings/word_embeddings/weight: embeddings.word.weight
      ^mlm___cls/{scope}/bert/embeddings/position_embeddings/embeddings: embeddings.position.weight
      ^mlm___cls/{scope}/bert/embeddings/token_type_embeddings/embeddings: embeddings.type.weight
      ^mlm___cls/{scope}/bert/embeddings/LayerNorm/gamma: embeddings.norm.weight
      ^mlm___cls/{scope}/bert/embeddings/LayerNorm/beta: embeddings.norm.bias
  pretraining:
    class: BertForPreTraining
    tensors: *shared
  classification: {class: BertForSequenceClassification}
  token_tagging: {class: BertForTokenClassification}
  question_answering: {class: BertForQuestionAnswering}
