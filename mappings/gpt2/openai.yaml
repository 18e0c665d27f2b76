# OpenAI's original TensorFlow checkpoints. Their code needs TensorFlow 1, so `verify` loads them
# into transformers' TensorFlow model, whose variables `load_names` spells.
version: 1
convention: tensorflow
default_for: [tensorflow]
model: transformers:TF{class}
config_class: transformers:GPT2Config
reads_config: {n_vocab: vocab, n_ctx: positions}
prefixes: [model/]
names:
  embedding: {weight: ""}
  layer_norm: {weight: g, bias: b}
  linear: {weight: w, bias: b}
options:
  activation_function: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  layer_norm_epsilon: any
modules:
  embeddings.word: wte
  embeddings.position: wpe
  block.{i}.attention_norm: h{i}/ln_1
  block.{i}.attention:
    name: h{i}/attn/c_attn
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    as: &conv1d {weight: out in -> 1 in out}  # a convolution of width 1
  block.{i}.attention_output:
    name: h{i}/attn/c_proj
    as: *conv1d
  block.{i}.mlp_norm: h{i}/ln_2
  block.{i}.up:
    name: h{i}/mlp/c_fc
    as: *conv1d
  block.{i}.down:
    name: h{i}/mlp/c_proj
    as: *conv1d
  norm: ln_f
heads:
  base: {class: GPT2Model}
  causal_lm: {class: GPT2LMHeadModel}
load_names:
  model/h*: transformer/h_._*
  model/: transformer/
  wte: wte/embeddings
  wpe: wpe/embeddings
  "*ln_*/g": "*ln_*/gamma"
  "*ln_*/b": "*ln_*/beta"
  "*/c_*/w": "*/c_*/weight"
  "*/c_*/b": "*/c_*/bias"
