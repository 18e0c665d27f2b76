# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:GPT2Config
writes_config: true
config: {model_type: gpt2}  # PaddleNLP calls it gpt
scope: tfgpt2_model
prefixes: ["transformer/{scope}/transformer/"]
respell: {wte/weight: wte/embeddings, wpe/weight: wpe/embeddings}
names:
  linear: {weight: weight}
options:
  activation_function: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_epsilon: any
modules:
  embeddings.word: wte
  embeddings.position: wpe
  block.{i}.attention_norm: h_._{i}/ln_1
  block.{i}.attention:
    name: h_._{i}/attn/c_attn
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    as: &conv1d {bias: out -> 1 out}  # the bias is a row
  block.{i}.attention_output:
    name: h_._{i}/attn/c_proj
    as: *conv1d
  block.{i}.mlp_norm: h_._{i}/ln_2
  block.{i}.up:
    name: h_._{i}/mlp/c_fc
    as: *conv1d
  block.{i}.down:
    name: h_._{i}/mlp/c_proj
    as: *conv1d
  norm: ln_f
  score: {name: "score/{scope}/score", names: {weight: kernel}}
heads:
  base: {class: GPT2Model}
  causal_lm: {class: GPT2LMHeadModel}
  classification: {class: GPT2ForSequenceClassification}
