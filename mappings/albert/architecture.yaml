version: 1
about: ALBERT
model_types: [albert]
modules:
  embeddings.word: {kind: embedding, shape: [vocab, embedding]}
  embeddings.position: {kind: embedding, shape: [positions, embedding]}
  embeddings.type: {kind: embedding, shape: [token_types, embedding]}
  embeddings.norm: {kind: layer_norm, shape: [embedding]}
  projection: {kind: linear, shape: [hidden, embedding]}
  group.{g}.block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  group.{g}.block.{i}.key: *square
  group.{g}.block.{i}.value: *square
  group.{g}.block.{i}.attention_output: *square
  group.{g}.block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  group.{g}.block.{i}.up: {kind: linear, shape: [inner, hidden]}
  group.{g}.block.{i}.down: {kind: linear, shape: [hidden, inner]}
  group.{g}.block.{i}.output_norm: *norm
  pooler: {kind: linear, shape: [hidden, hidden], optional: true}
head_modules:
  mlm.transform: {kind: linear, shape: [embedding, hidden]}
  mlm.norm: {kind: layer_norm, shape: [embedding]}
  mlm.decoder: {kind: linear, shape: [vocab, embedding]}
  sentence_pair: {kind: linear, shape: [2, hidden]}
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  masked_lm: {needs: [mlm.transform, mlm.norm, mlm.decoder], unused: [pooler]}
  pretraining: {needs: [pooler, mlm.transform, mlm.norm, mlm.decoder, sentence_pair]}
  classification: {needs: [pooler, classifier]}
  token_tagging: {needs: [classifier], unused: [pooler]}
  question_answering: {needs: [span], unused: [pooler]}
ties: {mlm.decoder.weight: embeddings.word.weight}
config: {model_type: albert}
config_keys:
  vocab_size: vocab
  hidden_size: hidden
  intermediate_size: inner
  num_hidden_layers: layers
  num_attention_heads: heads
  max_position_embeddings: positions
  type_vocab_size: token_types
  num_labels: labels
  tie_word_embeddings: tied
  embedding_size: embedding
  num_hidden_groups: groups
  inner_group_num: group_size
formulas: {groups: count('group'), group_size: count('group.0.block')}
required: [heads, layers]  # the layers share their weights
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1, layers: 2 * groups}
inputs: {kind: tokens, feeds: [input_ids, attention_mask, token_type_ids]}
options:
  hidden_act: gelu_new
  layer_norm_eps: 1.0e-12
  position_embedding_type: absolute
  is_decoder: false
  # Google's configs have these, and no code reads other values.
  down_scale_factor: 1
  gap_size: 0
  net_structure_type: 0
  num_memory_blocks: 0
