version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:GPTConfig
writes_config: true
prefixes: ["", gpt.]
reads_config: {num_attention_heads: heads, hidden_size: hidden, num_hidden_layers: layers}
config:
  model_type: gpt
  hidden_size: =hidden
  intermediate_size: =inner
  num_hidden_layers: =layers
  num_attention_heads: =heads
  max_position_embeddings: =positions
options:
  normalize_before: any
harmless: [hidden_act, hidden_activation, layer_norm_eps]  # its model has the usual ones, whatever these say
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  block.{i}.attention_norm: decoder.layers.{i}.norm1
  block.{i}.query: decoder.layers.{i}.self_attn.q_proj
  block.{i}.key: decoder.layers.{i}.self_attn.k_proj
  block.{i}.value: decoder.layers.{i}.self_attn.v_proj
  block.{i}.attention_output: decoder.layers.{i}.self_attn.out_proj
  block.{i}.mlp_norm: decoder.layers.{i}.norm2
  block.{i}.up: decoder.layers.{i}.linear1
  block.{i}.down: decoder.layers.{i}.linear2
  norm: decoder.norm
  lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  score: score
  classifier: classifier
heads:
  base: {class: GPTModel}
  causal_lm: {class: GPTForCausalLM}
  classification: {class: GPTForSequenceClassification}
  token_tagging: {class: GPTForTokenClassification}
ranks:
  "*word_embeddings.weight": 0
  lm_head.weight: 0
  "*.self_attn.[qkv]*_proj.weight": 1
  "*.self_attn.[qkv]*_proj.bias": 0
  "*.self_attn.out_proj.weight": 0
  "*.linear1.weight": 1
  "*.linear1.bias": 0
  "*.linear2.weight": 0
