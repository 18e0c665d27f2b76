# Google's original TensorFlow checkpoints. Their code needs TensorFlow 1, so `verify` loads them
# into transformers' TensorFlow model, whose variables `load_names` spells.
version: 1
convention: tensorflow
default_for: [tensorflow]
model: transformers:TF{class}
config_class: transformers:BertConfig
prefixes: ["", bert/]
prefix: bert/
always: [pooler]
load_transposed: ["*output_weights"]
names:
  embedding: {weight: ""}
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
  is_decoder: any
modules:
  embeddings.word: embeddings/word_embeddings
  embeddings.position: embeddings/position_embeddings
  embeddings.type: embeddings/token_type_embeddings
  embeddings.norm: embeddings/LayerNorm
  block.{i}.query: encoder/layer_{i}/attention/self/query
  block.{i}.key: encoder/layer_{i}/attention/self/key
  block.{i}.value: encoder/layer_{i}/attention/self/value
  block.{i}.attention_output: encoder/layer_{i}/attention/output/dense
  block.{i}.attention_norm: encoder/layer_{i}/attention/output/LayerNorm
  block.{i}.up: encoder/layer_{i}/intermediate/dense
  block.{i}.down: encoder/layer_{i}/output/dense
  block.{i}.output_norm: encoder/layer_{i}/output/LayerNorm
  pooler: pooler/dense
  mlm.transform: cls/predictions/transform/dense
  mlm.norm: cls/predictions/transform/LayerNorm
  mlm.decoder: {name: cls/predictions, only: [bias], names: {bias: output_bias}}
  # These heads compute x @ W.T, and lie outside the trunk's scope.
  sentence_pair:
    name: cls/seq_relationship
    names: &output {weight: output_weights, bias: output_bias}
    as: &upright {weight: out in -> out in}
  classifier:
    name: ""
    names: *output
    as: *upright
  span:
    name: cls/squad
    names: *output
    as: *upright
heads:
  base: {class: BertModel}
  masked_lm: {class: BertForMaskedLM}
  pretraining: {class: BertForPreTraining}
  classification: {class: BertForSequenceClassification}
  token_tagging: {class: BertForTokenClassification}
  question_answering: {class: BertForQuestionAnswering}
load_names:
  "word_embeddings": "word_embeddings/weight"
  "position_embeddings": "position_embeddings/embeddings"
  "token_type_embeddings": "token_type_embeddings/embeddings"
  "encoder/layer_": "encoder/layer_._"
  "cls/squad/output_weights*": "qa_outputs/kernel*"
  "cls/squad/output_bias*": "qa_outputs/bias*"
  "output_weights*": "classifier/kernel*"
  "output_bias*": "classifier/bias*"
  "cls/predictions/output_bias": "mlm___cls/predictions/bias"
  "cls/predictions/transform": "mlm___cls/predictions/transform"
  "cls/seq_relationship/output_weights": "nsp___cls/seq_relationship/kernel"
  "cls/seq_relationship/output_bias": "nsp___cls/seq_relationship/bias"
