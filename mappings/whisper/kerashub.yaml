# KerasHub has only the backbone, whose embedding also gives the logits.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:WhisperBackbone
model: keras_hub.models:WhisperBackbone
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =encoder_inner
  num_mels: =bins
  max_encoder_sequence_length: =2 * frames
  max_decoder_sequence_length: =positions
output_names: {encoder_sequence_output: encoder_last_hidden_state, decoder_sequence_output: last_hidden_state}
options: {}
no_parity_when:
  layers != decoder_layers or heads != decoder_heads or encoder_inner != decoder_inner:
    its encoder and its decoder always have the same sizes
modules:
  encoder.conv.{k}: layers/conv1d{_k}
  encoder.position: layers/position_embedding
  encoder.block.{i}: {use: kerashub_bart_block, at: "layers/whisper_encoder{_i}/"}
  encoder.norm: layers/layer_normalization
  embedding: layers/token_and_position_embedding/token_embedding
  decoder.position: layers/token_and_position_embedding/position_embedding
  decoder.block.{j}: {use: kerashub_bart_block, at: "layers/whisper_decoder{_j}/"}
  decoder.block.{j}.cross: {use: kerashub_cross_attention, at: "layers/whisper_decoder{_j}/"}
  decoder.norm: layers/layer_normalization_1
unpaired: [encoder.position, decoder.position]
heads:
  base: {}
  generation:
    auto_class: Backbone
    agreement:
      - it has no `generate`. The logits are model.token_embedding(outputs['decoder_sequence_output'], reverse=True).
