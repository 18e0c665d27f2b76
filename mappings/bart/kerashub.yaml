# Its positions count from 0, and its output layer has no bias.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:BartBackbone
model: keras_hub.models:BartSeq2SeqLM
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =encoder_inner
  max_sequence_length: =positions
output_names: &outputs {encoder_sequence_output: encoder_last_hidden_state, decoder_sequence_output: last_hidden_state}
options: {}
no_parity_when:
  layers != decoder_layers or heads != decoder_heads or encoder_inner != decoder_inner:
    its encoder and its decoder always have the same sizes
assumes_zero: [logits_bias]
modules:
  embedding: layers/reversible_embedding
  encoder.position: {name: layers/position_embedding, skip: 2}
  encoder.embedding_norm: layers/layer_normalization
  encoder.block.{i}: {use: kerashub_bart_block, at: "layers/transformer_encoder{_i}/"}
  decoder.position: {name: layers/position_embedding_1, skip: 2}
  decoder.embedding_norm: layers/layer_normalization_1
  decoder.block.{j}: {use: kerashub_bart_block, at: "layers/transformer_decoder{_j}/"}
  decoder.block.{j}.cross: {use: kerashub_cross_attention, at: "layers/transformer_decoder{_j}/"}
unpaired: [embedding, encoder.position, decoder.position]
heads:
  generation: {loader_lines: ["model.compile(sampler='greedy')  # it would draw among the best tokens"]}
  base: {model: "keras_hub.models:BartBackbone"}
