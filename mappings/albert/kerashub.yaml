version: 1
extends: bert/kerashub
words: {Family: Albert}
optional_arguments: {embedding_dim: =embedding, num_groups: =groups, num_inner_repetitions: =group_size}
reads_arguments: {model_type: "'albert' if class_name == 'AlbertBackbone' else class_name"}
no_parity_when:
  layers % groups != 0: its groups must share out the layers evenly
numbered:
  reversible_embedding: [token_embedding]
  position_embedding: [position_embedding]
  embedding: [segment_embedding]
  layer_normalization: [embeddings_layer_norm]
  dense: [embedding_projection, pooled_dense]
  transformer_encoder: ["group_{a}_inner_layer_{b}"]
modules:
  embeddings.word: token_embedding
  embeddings.position: position_embedding
  embeddings.type: segment_embedding
  embeddings.norm: embeddings_layer_norm
  projection: embedding_projection
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.attention_output: null
  block.{i}.attention_norm: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.output_norm: null
  group.{g}.block.{i}: {use: kerashub_bert_block, at: "group_{g}_inner_layer_{i}/"}
  pooler: pooled_dense
heads:
  base: {}
  masked_lm:
    model: keras_hub.models:AlbertMaskedLM
    options: {hidden_act: {default: gelu_new, only: [gelu_new]}}
    adjustments:
      "True": [model.masked_lm_head._intermediate_layer_norm.epsilon = 1e-12]
