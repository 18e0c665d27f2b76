version: 1
extends: bert
about: RoFormer
model_types: [roformer]
typical: null
holds_if: dim('embeddings.word.weight', 1) == dim('block.0.query.weight', 1)
modules: {embeddings.position: null}
heads:
  base: {unused: [pooler]}
  pretraining: null
config: {model_type: roformer}
config_keys: {max_position_embeddings: null, embedding_size: hidden}
options: {rotary_value: false}
harmless: [max_position_embeddings]
