version: 1
extends: bert
about: MPNet
model_types: [mpnet]
typical: null
modules:
  embeddings.type: null
  relative_bias: {kind: embedding, shape: [buckets, heads]}
heads:
  pretraining: null
  classification: null
config: {model_type: mpnet}
config_keys: {type_vocab_size: null, relative_attention_num_buckets: buckets}
inputs: {kind: tokens, feeds: [input_ids, attention_mask]}
