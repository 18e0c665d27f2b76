# KerasHub has no task for ELECTRA. Its backbone has a pooler, which transformers' lacks.
version: 1
extends: bert/kerashub
words: {Family: Electra}
optional_arguments: {vocabulary_size: null, vocab_size: =vocab, embedding_dim: =embedding}
reads_arguments: {model_type: "'electra' if class_name == 'ElectraBackbone' else class_name"}
output_names: {pooled_output: null}
always: []
numbered:
  reversible_embedding: [token_embedding]
  position_embedding: [position_embedding]
  embedding: [segment_embedding]
  layer_normalization: [embeddings_layer_norm]
  dense: [embeddings_projection, pooled_dense]
  transformer_encoder: ["transformer_layer_{a}"]
buffers:
  pooled_dense/vars/0: {shape: [hidden, hidden], dtype: float32, fill: 0}
  pooled_dense/vars/1: {shape: [hidden], dtype: float32, fill: 0}
ignore: {"pooled_dense/*": "a pooler, which no other library's ELECTRA has"}
modules:
  embeddings.word: token_embedding
  embeddings.position: position_embedding
  embeddings.type: segment_embedding
  embeddings.norm: embeddings_layer_norm
  projection: embeddings_projection
  block.{i}: {use: kerashub_bert_block, at: "transformer_layer_{i}/"}
  pooler: null
  classifier: null
heads: {base: {}, masked_lm: null, classification: null}
