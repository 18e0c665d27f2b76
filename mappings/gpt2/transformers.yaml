version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:GPT2Config
writes_config: true
config: {model_type: gpt2}  # PaddleNLP calls it gpt
prefixes: ["", transformer.]
ignore:
  "*.attn.bias": the causal mask, which the model makes itself
  "*.attn.masked_bias": a masking constant, which the model makes itself
options:
  activation_function: any
  layer_norm_epsilon: any
  scale_attn_weights: any
  scale_attn_by_inverse_layer_idx: any
modules:
  embeddings.word: wte
  embeddings.position: wpe
  block.{i}.attention_norm: h.{i}.ln_1
  block.{i}.attention:
    name: h.{i}.attn.c_attn
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    as: &conv1d {weight: out in -> in out}  # transformers' Conv1D computes x @ W
  block.{i}.attention_output:
    name: h.{i}.attn.c_proj
    as: *conv1d
  block.{i}.mlp_norm: h.{i}.ln_2
  block.{i}.up:
    name: h.{i}.mlp.c_fc
    as: *conv1d
  block.{i}.down:
    name: h.{i}.mlp.c_proj
    as: *conv1d
  norm: ln_f
  lm_head: lm_head
  score: score
  classifier: classifier
  span: qa_outputs
heads:
  base: {class: GPT2Model}
  causal_lm: {class: GPT2LMHeadModel}
  classification: {class: GPT2ForSequenceClassification}
  token_tagging: {class: GPT2ForTokenClassification}
  question_answering: {class: GPT2ForQuestionAnswering}
