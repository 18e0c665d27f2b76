version: 1
about: BART
model_types: [bart]
modules:
  embedding: {kind: embedding, shape: [vocab, hidden]}
  encoder.position: &position {kind: embedding, shape: [position_rows, hidden]}
  encoder.embedding_norm: &norm {kind: layer_norm, shape: [hidden]}
  encoder.block.{i}: {use: [attention, mlp], sizes: {inner: encoder_inner}}
  decoder.position: *position
  decoder.embedding_norm: *norm
  decoder.block.{j}: {use: [attention, mlp], sizes: {inner: decoder_inner}}
  decoder.block.{j}.cross: {use: attention}
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
  logits_bias: {kind: parameter, shape: [1, vocab]}
  classifier_dense: {kind: linear, shape: [hidden, hidden]}
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  generation: {needs: [lm_head], unused: [logits_bias]}  # files may lack the bias, which is then zero
  classification: {needs: [classifier_dense, classifier]}
  question_answering: {needs: [span]}
ties: {lm_head.weight: embedding.weight}
config: {model_type: bart}
config_keys:
  vocab_size: vocab
  d_model: hidden
  encoder_ffn_dim: encoder_inner
  decoder_ffn_dim: decoder_inner
  encoder_layers: layers
  decoder_layers: decoder_layers
  encoder_attention_heads: heads
  decoder_attention_heads: decoder_heads
  max_position_embeddings: positions
  num_labels: labels
  tie_word_embeddings: tied
formulas:
  layers: count('encoder.block')
  decoder_layers: count('decoder.block')
  decoder_heads: heads
  positions: position_rows - 2
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask, decoder_input_ids], last_token: 2}
options: {activation_function: gelu, scale_embedding: false}
harmless: [init_std, is_decoder, num_hidden_layers, add_bias_logits, add_final_layer_norm, normalize_before,
           normalize_embedding, static_position_embeddings, extra_pos_embeddings,
           force_bos_token_to_be_generated]  # early releases wrote these, and no code reads them
