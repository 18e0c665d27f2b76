# Google's original TensorFlow checkpoints. Their code needs TensorFlow 1, so `verify` loads them
# into transformers' TensorFlow model, whose variables `load_names` spells.
version: 1
convention: tensorflow
default_for: [tensorflow]
model: transformers:TF{class}
config_class: transformers:AlbertConfig
prefixes: [bert/]
always: [pooler]
load_transposed: ["*output_weights"]
may_lack: ["*predictions/bias"]  # never read
names:
  embedding: {weight: ""}
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
modules:
  embeddings.word: embeddings/word_embeddings
  embeddings.position: embeddings/position_embeddings
  embeddings.type: embeddings/token_type_embeddings
  embeddings.norm: embeddings/LayerNorm
  projection: encoder/embedding_hidden_mapping_in
  group.{g}.block.{i}.query: encoder/transformer/group_{g}/inner_group_{i}/attention_1/self/query
  group.{g}.block.{i}.key: encoder/transformer/group_{g}/inner_group_{i}/attention_1/self/key
  group.{g}.block.{i}.value: encoder/transformer/group_{g}/inner_group_{i}/attention_1/self/value
  group.{g}.block.{i}.attention_output: encoder/transformer/group_{g}/inner_group_{i}/attention_1/output/dense
  group.{g}.block.{i}.attention_norm: encoder/transformer/group_{g}/inner_group_{i}/LayerNorm
  group.{g}.block.{i}.up: encoder/transformer/group_{g}/inner_group_{i}/ffn_1/intermediate/dense
  group.{g}.block.{i}.down: encoder/transformer/group_{g}/inner_group_{i}/ffn_1/intermediate/output/dense
  group.{g}.block.{i}.output_norm: encoder/transformer/group_{g}/inner_group_{i}/LayerNorm_1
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
  base: {class: AlbertModel}
  masked_lm: {class: AlbertForMaskedLM}
  pretraining: {class: AlbertForPreTraining}
  classification: {class: AlbertForSequenceClassification}
  token_tagging: {class: AlbertForTokenClassification}
  question_answering: {class: AlbertForQuestionAnswering}
load_names:
  "word_embeddings": "word_embeddings/weight"
  "position_embeddings": "position_embeddings/embeddings"
  "token_type_embeddings": "token_type_embeddings/embeddings"
  "bert/": "albert/"
  "*inner_group_*/LayerNorm/*": "*inner_group_*/attention/LayerNorm/*"
  "transformer/group_": "albert_layer_groups_._"
  "inner_group_": "albert_layers_._"
  "attention_1/self": "attention"
  "attention_1/output": "attention"
  "ffn_1/intermediate/dense": "ffn"
  "ffn_1/intermediate/output/dense": "ffn_output"
  "LayerNorm_1": "full_layer_layer_norm"
  "pooler/dense": "pooler"
  "cls/squad/output_weights*": "qa_outputs/kernel*"
  "cls/squad/output_bias*": "qa_outputs/bias*"
  "output_weights*": "classifier/kernel*"
  "output_bias*": "classifier/bias*"
  "cls/predictions/output_bias": "predictions/decoder/bias"
  "cls/predictions/transform": "predictions"
  "cls/seq_relationship/output_weights": "sop_classifier/classifier/kernel"
  "cls/seq_relationship/output_bias": "sop_classifier/classifier/bias"
