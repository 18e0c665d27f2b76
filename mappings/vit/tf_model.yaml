# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:ViTConfig
writes_config: true
scope: tf_vit_model
prefixes: ["vit/{scope}/vit/"]
channels_last: false  # its input; inside it is channels-last
options:
  hidden_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  pooler_act: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
modules:
  class_token: embeddings/cls_token
  positions: embeddings/position_embeddings
  patches: embeddings/patch_embeddings/projection
  block.{i}.attention_norm: encoder/layer_._{i}/layernorm_before
  block.{i}.query: encoder/layer_._{i}/attention/attention/query
  block.{i}.key: encoder/layer_._{i}/attention/attention/key
  block.{i}.value: encoder/layer_._{i}/attention/attention/value
  block.{i}.attention_output: encoder/layer_._{i}/attention/output/dense
  block.{i}.mlp_norm: encoder/layer_._{i}/layernorm_after
  block.{i}.up: encoder/layer_._{i}/intermediate/dense
  block.{i}.down: encoder/layer_._{i}/output/dense
  norm: layernorm
  pooler: pooler/dense
  classifier: classifier/{scope}/classifier
heads:
  base: {class: ViTModel}
  classification: {class: ViTForImageClassification}
