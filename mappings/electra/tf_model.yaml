# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:ElectraConfig
writes_config: true
scope: tf_electra_model
prefixes: ["electra/{scope}/electra/"]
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
  projection: embeddings_project
  block.{i}.query: encoder/layer_._{i}/attention/self/query
  block.{i}.key: encoder/layer_._{i}/attention/self/key
  block.{i}.value: encoder/layer_._{i}/attention/self/value
  block.{i}.attention_output: encoder/layer_._{i}/attention/output/dense
  block.{i}.attention_norm: encoder/layer_._{i}/attention/output/LayerNorm
  block.{i}.up: encoder/layer_._{i}/intermediate/dense
  block.{i}.down: encoder/layer_._{i}/output/dense
  block.{i}.output_norm: encoder/layer_._{i}/output/LayerNorm
  discriminator.dense: discriminator_predictions/{scope}/discriminator_predictions/dense
  discriminator.output: discriminator_predictions/{scope}/discriminator_predictions/dense_prediction
  mlm.transform: generator_predictions/{scope}/generator_predictions/dense
  mlm.norm: generator_predictions/{scope}/generator_predictions/LayerNorm
  mlm.decoder: {name: "generator_lm_head/{scope}/generator_lm_head", only: [bias]}
  classifier_dense: classifier/{scope}/classifier/dense
  classifier: classifier/{scope}/classifier
  span: qa_outputs/{scope}/qa_outputs
heads:
  base: {class: ElectraModel}
  masked_lm:
    class: ElectraForMaskedLM
    tensors:  # the head holds the embedding layer, so Keras saves it again
      ^generator_lm_head/{scope}/electra/embeddings/word_embeddings/weight: embeddings.word.weight
      ^generator_lm_head/{scope}/electra/embeddings/position_embeddings/embeddings: embeddings.position.weight
      ^generator_lm_head/{scope}/electra/embeddings/token_type_embeddings/embeddings: embeddings.type.weight
      ^generator_lm_head/{scope}/electra/embeddings/LayerNorm/gamma: embeddings.norm.weight
      ^generator_lm_head/{scope}/electra/embeddings/LayerNorm/beta: embeddings.norm.bias
  pretraining: {class: ElectraForPreTraining}
  classification:
    class: ElectraForSequenceClassification
    modules: {classifier: "classifier/{scope}/classifier/out_proj"}
  token_tagging: {class: ElectraForTokenClassification}
  question_answering: {class: ElectraForQuestionAnswering}
