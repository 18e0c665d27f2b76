# Google's original TensorFlow checkpoints. Their code needs TensorFlow 1, so `verify` loads them
# into transformers' TensorFlow model, whose variables `load_names` spells.
version: 1
convention: tensorflow
default_for: [tensorflow]
model: transformers:TF{class}
config_class: transformers:ElectraConfig
prefixes: [""]
words: {body: electra}
ignore:  # a published checkpoint holds both models, which share their embeddings
  generator*: part of the generator, which --set head=masked_lm takes
names:
  embedding: {weight: ""}
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
  is_decoder: any
modules:
  embeddings.word: electra/embeddings/word_embeddings
  embeddings.position: electra/embeddings/position_embeddings
  embeddings.type: electra/embeddings/token_type_embeddings
  embeddings.norm: electra/embeddings/LayerNorm
  projection: "{body}/embeddings_project"
  block.{i}.query: "{body}/encoder/layer_{i}/attention/self/query"
  block.{i}.key: "{body}/encoder/layer_{i}/attention/self/key"
  block.{i}.value: "{body}/encoder/layer_{i}/attention/self/value"
  block.{i}.attention_output: "{body}/encoder/layer_{i}/attention/output/dense"
  block.{i}.attention_norm: "{body}/encoder/layer_{i}/attention/output/LayerNorm"
  block.{i}.up: "{body}/encoder/layer_{i}/intermediate/dense"
  block.{i}.down: "{body}/encoder/layer_{i}/output/dense"
  block.{i}.output_norm: "{body}/encoder/layer_{i}/output/LayerNorm"
  discriminator.dense: discriminator_predictions/dense
  discriminator.output: discriminator_predictions/dense_1
  mlm.transform: generator_predictions/dense
  mlm.norm: generator_predictions/LayerNorm
  mlm.decoder: {name: generator_predictions, only: [bias], names: {bias: output_bias}}
  classifier_dense: classifier/dense
  classifier: classifier
  span: qa_outputs
heads:
  base: {class: ElectraModel}
  pretraining: {class: ElectraForPreTraining}
  masked_lm:
    class: ElectraForMaskedLM
    words: {body: generator}
    ignore:
      electra/*: &other part of the discriminator, which --set head=pretraining takes
      discriminator_predictions/*: *other
  classification:
    class: ElectraForSequenceClassification
    modules: {classifier: classifier/out_proj}
  token_tagging: {class: ElectraForTokenClassification}
  question_answering: {class: ElectraForQuestionAnswering}
load_names:
  "word_embeddings": "word_embeddings/weight"
  "position_embeddings": "position_embeddings/embeddings"
  "token_type_embeddings": "token_type_embeddings/embeddings"
  "generator/": "electra/"
  "encoder/layer_": "encoder/layer_._"
  "dense_1": "dense_prediction"
  "generator_predictions/output_bias": "generator_lm_head/bias"
