version: 1
about: RoBERTa, XLM-RoBERTa and CamemBERT
model_types: [roberta, xlm-roberta, camembert]
typical: token_types == 1  # BERT has the same names
modules:
  embeddings.word: {kind: embedding, shape: [vocab, hidden]}
  embeddings.position: {kind: embedding, shape: [positions, hidden]}
  embeddings.type: {kind: embedding, shape: [token_types, hidden]}
  embeddings.norm: {kind: layer_norm, shape: [hidden]}
  block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  block.{i}.key: *square
  block.{i}.value: *square
  block.{i}.attention_output: *square
  block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.up: {kind: linear, shape: [inner, hidden]}
  block.{i}.down: {kind: linear, shape: [hidden, inner]}
  block.{i}.output_norm: *norm
  pooler: {kind: linear, shape: [hidden, hidden], optional: true}
head_modules:
  mlm.transform: {kind: linear, shape: [hidden, hidden]}
  mlm.norm: {kind: layer_norm, shape: [hidden]}
  mlm.decoder: {kind: linear, shape: [vocab, hidden]}
  classifier_dense: *square
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  masked_lm: {needs: [mlm.transform, mlm.norm, mlm.decoder], unused: [pooler]}
  classification: {needs: [classifier_dense, classifier], unused: [pooler]}
  token_tagging: {needs: [classifier], unused: [pooler]}
  question_answering: {needs: [span], unused: [pooler]}
ties: {mlm.decoder.weight: embeddings.word.weight}
config: {model_type: roberta}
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
formulas: {layers: count('block'), max_tokens: positions - 2}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask], first_token: 0}
options:
  hidden_act: gelu
  layer_norm_eps: 1.0e-12
  position_embedding_type: absolute
  is_decoder: false
  model_type: {usual: roberta, matters_if: false}
  pad_token_id: 1  # positions count from the one after it
  cls_token_id: 0  # PaddleNLP counts them so only where an input starts with this token, and it is 0
