# KerasHub has only DeBERTa V3.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:DebertaV3Backbone
model: keras_hub.models:DebertaV3Backbone
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =inner
  max_sequence_length: =max_relative_positions if max_relative_positions > 0 else positions if stated('positions') else 512
  bucket_size: =position_buckets
reads_arguments: {max_position_embeddings: max_sequence_length}
options:
  relative_attention: {default: true, only: [true]}
  max_relative_positions: any
  position_buckets: any
  position_biased_input: {default: false, only: [false]}
  pos_att_type: {default: [p2c, c2p], only: [[p2c, c2p], [c2p, p2c], p2c|c2p, c2p|p2c]}
  share_att_key: {default: true, only: [true]}
  norm_rel_ebd: {default: layer_norm, only: [layer_norm]}
no_parity_when:
  position_buckets < 1: it always sorts distances into buckets
lacks: [embeddings.position]  # published files hold the table, though no V3 model reads it
blocks:
  disentangled:
    query: {name: _query_dense, as: &by_head {weight: (heads d) in -> in heads d, bias: (heads d) -> heads d}}
    key: {name: _key_dense, as: *by_head}
    value: {name: _value_dense, as: *by_head}
    attention_output: _output_dense
  deberta_block:
    .: {use: kerashub_bert_block}
    ..: {use: disentangled, at: _self_attention_layer/}
modules:
  embeddings.word: layers/reversible_embedding
  embeddings.norm: layers/layer_normalization
  relative: layers/relative_embedding
  relative_norm: layers/relative_embedding/layer_norm
  block.{i}: {use: deberta_block, at: "layers/disentangled_attention_encoder{_i}/"}
  pooler: task/layers/dense
  classifier: task/layers/dense_1
unpaired: [relative, relative_norm, "block.{i}.query", "block.{i}.key"]  # these also take the positions
heads:
  base: {}
  classification:
    model: keras_hub.models:DebertaV3TextClassifier
    arguments: {num_classes: =labels}
