version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:DistilBertConfig
writes_config: true
prefixes: ["", distilbert.]
reads_config: {num_attention_heads: heads, num_hidden_layers: layers}
config: {hidden_size: =hidden, intermediate_size: =inner, num_hidden_layers: =layers, num_attention_heads: =heads}
mask: additive
options:
  activation: {key: hidden_act, only: [gelu, relu, relu6, silu, swish, mish, sigmoid, tanh]}
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.norm: embeddings.layer_norm
  block.{i}.query: encoder.layers.{i}.self_attn.q_proj
  block.{i}.key: encoder.layers.{i}.self_attn.k_proj
  block.{i}.value: encoder.layers.{i}.self_attn.v_proj
  block.{i}.attention_output: encoder.layers.{i}.self_attn.out_proj
  block.{i}.attention_norm: encoder.layers.{i}.norm1
  block.{i}.up: encoder.layers.{i}.linear1
  block.{i}.down: encoder.layers.{i}.linear2
  block.{i}.output_norm: encoder.layers.{i}.norm2
  mlm.transform: vocab_transform
  mlm.norm: vocab_layer_norm
  mlm.decoder: vocab_projector
  classifier_dense: pre_classifier
  classifier: classifier
  span: classifier
heads:
  base: {class: DistilBertModel}
  masked_lm:
    class: DistilBertForMaskedLM
    options: {activation: {key: hidden_act, only: [gelu]}}  # its head ignores the config
  classification: {class: DistilBertForSequenceClassification}
  token_tagging: {class: DistilBertForTokenClassification}
  question_answering: {class: DistilBertForQuestionAnswering}
