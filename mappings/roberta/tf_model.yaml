# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:RobertaConfig
writes_config: true
scope: tf_roberta_model
prefixes: ["roberta/{scope}/roberta/"]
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
  mlm.transform: lm_head/{scope}/lm_head/dense
  mlm.norm: lm_head/{scope}/lm_head/layer_norm
  mlm.decoder: {name: "lm_head/{scope}/lm_head", only: [bias]}
  classifier_dense: classifier/{scope}/classifier/dense
  classifier: classifier/{scope}/classifier
  span: qa_outputs/{scope}/qa_outputs
heads:
  base: {class: RobertaModel}
  masked_lm:
    class: RobertaForMaskedLM
    tensors:  # the head holds the embedding layer, so Keras saves it again
      ^lm_head/{scope}/roberta/embeddings/word_embeddings/weight: embeddings.word.weight
      ^lm_head/{scope}/roberta/embeddings/position_embeddings/embeddings: embeddings.position.weight
      ^lm_head/{scope}/roberta/embeddings/token_type_embeddings/embeddings: embeddings.type.weight
      ^lm_head/{scope}/roberta/embeddings/LayerNorm/gamma: embeddings.norm.weight
      ^lm_head/{scope}/roberta/embeddings/LayerNorm/beta: embeddings.norm.bias
  classification:
    class: RobertaForSequenceClassification
    modules: {classifier: "classifier/{scope}/classifier/out_proj"}
  token_tagging: {class: RobertaForTokenClassification}
  question_answering: {class: RobertaForQuestionAnswering}
