# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:DistilBertConfig
writes_config: true
scope: tf_distilbert_model
prefixes: ["distilbert/{scope}/distilbert/"]
respell:
  position_embeddings/weight: position_embeddings/embeddings
  token_type_embeddings/weight: token_type_embeddings/embeddings
  word_embeddings/embeddings: word_embeddings/weight
options:
  activation: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
modules:
  embeddings.word: {name: embeddings/word_embeddings, names: {weight: weight}}
  embeddings.position: embeddings/position_embeddings
  embeddings.norm: embeddings/LayerNorm
  block.{i}.query: transformer/layer_._{i}/attention/q_lin
  block.{i}.key: transformer/layer_._{i}/attention/k_lin
  block.{i}.value: transformer/layer_._{i}/attention/v_lin
  block.{i}.attention_output: transformer/layer_._{i}/attention/out_lin
  block.{i}.attention_norm: transformer/layer_._{i}/sa_layer_norm
  block.{i}.up: transformer/layer_._{i}/ffn/lin1
  block.{i}.down: transformer/layer_._{i}/ffn/lin2
  block.{i}.output_norm: transformer/layer_._{i}/output_layer_norm
  mlm.transform: vocab_transform/{scope}/vocab_transform
  mlm.norm: vocab_layer_norm/{scope}/vocab_layer_norm
  mlm.decoder: {name: "vocab_projector/{scope}/vocab_projector", only: [bias]}
  classifier_dense: pre_classifier/{scope}/pre_classifier
  classifier: classifier/{scope}/classifier
  span: qa_outputs/{scope}/qa_outputs
heads:
  base: {class: DistilBertModel}
  masked_lm:
    class: DistilBertForMaskedLM
    tensors:  # the head holds the embedding layer, so Keras saves it again
      ^vocab_projector/{scope}/distilbert/embeddings/word_embeddings/weight: embeddings.word.weight
      ^vocab_projector/{scope}/distilbert/embeddings/position_embeddings/embeddings: embeddings.position.weight
      ^vocab_projector/{scope}/distilbert/embeddings/LayerNorm/gamma: embeddings.norm.weight
      ^vocab_projector/{scope}/distilbert/embeddings/LayerNorm/beta: embeddings.norm.bias
  classification: {class: DistilBertForSequenceClassification}
  token_tagging: {class: DistilBertForTokenClassification}
  question_answering: {class: DistilBertForQuestionAnswering}
