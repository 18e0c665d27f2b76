version: 1
about: Whisper
model_types: [whisper]
modules:
  encoder.conv.{k}: {kind: conv1d, shape: [hidden, _, 3]}
  encoder.position: {kind: embedding, shape: [frames, hidden]}
  encoder.block.{i}: {use: [attention, mlp], sizes: {inner: encoder_inner}}
  encoder.block.{i}.key: &key {kind: linear, shape: [hidden, hidden], bias: false}
  encoder.norm: &norm {kind: layer_norm, shape: [hidden]}
  embedding: {kind: embedding, shape: [vocab, hidden]}
  decoder.position: {kind: embedding, shape: [positions, hidden]}
  decoder.block.{j}: {use: [attention, mlp], sizes: {inner: decoder_inner}}
  decoder.block.{j}.key: *key
  decoder.block.{j}.cross: {use: attention}
  decoder.block.{j}.cross.key: *key
  decoder.norm: *norm
head_modules:
  lm_head: {kind: linear, shape: [vocab, hidden], bias: false}
heads:
  base: {}
  generation: {needs: [lm_head]}
ties: {lm_head.weight: embedding.weight}
config: {model_type: whisper}
config_keys:
  vocab_size: vocab
  d_model: hidden
  num_mel_bins: bins
  encoder_ffn_dim: encoder_inner
  decoder_ffn_dim: decoder_inner
  encoder_layers: layers
  decoder_layers: decoder_layers
  encoder_attention_heads: heads
  decoder_attention_heads: decoder_heads
  max_source_positions: frames
  max_target_positions: positions
  tie_word_embeddings: tied
formulas:
  layers: count('encoder.block')
  decoder_layers: count('decoder.block')
  bins: dim('encoder.conv.0.weight', 1)
  decoder_heads: heads
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs:
  kind: tokens
  feeds: [input_features, decoder_input_ids]
  floats: {input_features: [bins, 2 * frames]}
options: {activation_function: gelu}
harmless: [init_std, scale_embedding, num_hidden_layers, forced_decoder_ids, median_filter_width,
           use_weighted_layer_sum, classifier_proj_size, apply_spec_augment, mask_time_prob, mask_time_length,
           mask_time_min_masks, mask_feature_prob, mask_feature_length, mask_feature_min_masks]
