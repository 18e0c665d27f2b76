version: 1
extends: bert
about: DeBERTa V2 and V3
model_types: [deberta-v2]
typical: null
modules:
  embeddings.position: {kind: embedding, shape: [positions, hidden], optional: true}
  embeddings.type: {kind: embedding, shape: [token_types, hidden], optional: true}
  block.{i}.position_key: &square {kind: linear, shape: [hidden, hidden], optional: true}
  block.{i}.position_query: *square
  relative: {kind: embedding, shape: [_, hidden], optional: true}
  relative_norm: &norm {kind: layer_norm, shape: [hidden], optional: true}
  conv: {kind: conv1d, shape: [hidden, _, kernel], optional: true}
  conv_norm: *norm
  pooler: null
head_modules:
  pooler: {kind: linear, shape: [hidden, hidden]}
heads:
  masked_lm: null
  pretraining: null
  token_tagging: {needs: [classifier]}
  question_answering: {needs: [span]}
config: {model_type: deberta-v2}
config_keys: {conv_kernel_size: kernel, pooler_hidden_size: hidden}
inputs: {kind: tokens, feeds: [input_ids]}
options:
  layer_norm_eps: 1.0e-7
  relative_attention: false
  max_relative_positions: -1
  position_buckets: -1
  position_biased_input: true
  pos_att_type: {nullable: true}
  share_att_key: false
  norm_rel_ebd: none
  conv_act: {usual: tanh, matters_if: has('conv')}
  conv_groups: 1
  pooler_hidden_act: gelu
harmless: [legacy, attention_head_size, embedding_size]
