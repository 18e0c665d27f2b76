version: 1
about: DistilBERT
model_types: [distilbert]
modules:
  embeddings.word: {kind: embedding, shape: [vocab, hidden]}
  embeddings.position: {kind: embedding, shape: [positions, hidden]}
  embeddings.norm: {kind: layer_norm, shape: [hidden]}
  block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  block.{i}.key: *square
  block.{i}.value: *square
  block.{i}.attention_output: *square
  block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.up: {kind: linear, shape: [inner, hidden]}
  block.{i}.down: {kind: linear, shape: [hidden, inner]}
  block.{i}.output_norm: *norm
head_modules:
  mlm.transform: {kind: linear, shape: [hidden, hidden]}
  mlm.norm: {kind: layer_norm, shape: [hidden]}
  mlm.decoder: {kind: linear, shape: [vocab, hidden]}
  classifier_dense: *square
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  masked_lm: {needs: [mlm.transform, mlm.norm, mlm.decoder]}
  classification: {needs: [classifier_dense, classifier]}
  token_tagging: {needs: [classifier]}
  question_answering: {needs: [span]}
ties: {mlm.decoder.weight: embeddings.word.weight}
config: {model_type: distilbert}
config_keys:
  vocab_size: vocab
  dim: hidden
  hidden_dim: inner
  n_layers: layers
  n_heads: heads
  max_position_embeddings: positions
  num_labels: labels
  tie_word_embeddings: tied
formulas: {layers: count('block')}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
options:
  activation: gelu
harmless: [sinusoidal_pos_embds, pool_act, layer_norm_eps,  # the table is in the file; no code reads these
           hidden_size, intermediate_size, num_hidden_layers, num_attention_heads]  # other names of sizes
