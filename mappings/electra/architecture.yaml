version: 1
about: ELECTRA's discriminator, or its generator (the head masked_lm)
model_types: [electra]
typical: token_types > 1
modules:
  embeddings.word: {kind: embedding, shape: [vocab, embedding]}
  embeddings.position: {kind: embedding, shape: [positions, embedding]}
  embeddings.type: {kind: embedding, shape: [token_types, embedding]}
  embeddings.norm: {kind: layer_norm, shape: [embedding]}
  projection: {kind: linear, shape: [hidden, embedding], optional: true}
  block.{i}.query: &square {kind: linear, shape: [hidden, hidden]}
  block.{i}.key: *square
  block.{i}.value: *square
  block.{i}.attention_output: *square
  block.{i}.attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  block.{i}.up: {kind: linear, shape: [inner, hidden]}
  block.{i}.down: {kind: linear, shape: [hidden, inner]}
  block.{i}.output_norm: *norm
head_modules:
  mlm.transform: {kind: linear, shape: [embedding, hidden]}
  mlm.norm: {kind: layer_norm, shape: [embedding]}
  mlm.decoder: {kind: linear, shape: [vocab, embedding]}
  discriminator.dense: *square
  discriminator.output: {kind: linear, shape: [1, hidden]}
  classifier_dense: *square
  classifier: {kind: linear, shape: [labels, hidden]}
  span: {kind: linear, shape: [2, hidden]}
heads:
  base: {}
  pretraining: {needs: [discriminator.dense, discriminator.output]}
  masked_lm: {needs: [mlm.transform, mlm.norm, mlm.decoder]}
  classification: {needs: [classifier_dense, classifier]}
  token_tagging: {needs: [classifier]}
  question_answering: {needs: [span]}
ties: {mlm.decoder.weight: embeddings.word.weight}
config: {model_type: electra}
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
formulas: {layers: count('block')}
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: tokens, feeds: [input_ids, attention_mask, token_type_ids]}
options:
  hidden_act: gelu
  layer_norm_eps: 1.0e-12
  position_embedding_type: absolute
  is_decoder: false
harmless: [gen_weight, disc_weight, summary_type, summary_use_proj, summary_activation]  # of other heads
