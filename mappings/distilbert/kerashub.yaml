version: 1
extends: bert/kerashub
words: {Family: DistilBert}
optional_arguments: {num_segments: null}
reads_arguments: {model_type: "'distilbert' if class_name == 'DistilBertBackbone' else class_name"}
output_names: null
options: {hidden_act: null}
adjustments: null
always: []
modules:
  embeddings.word: layers/token_and_position_embedding/token_embedding
  embeddings.position: layers/token_and_position_embedding/position_embedding
  embeddings.type: null
  pooler: null
  classifier_dense: task/layers/dense
  classifier: task/layers/dense_1
heads:
  base: {}
  masked_lm:
    model: keras_hub.models:DistilBertMaskedLM
    adjustments:
      "True": [model.masked_lm_head._intermediate_layer_norm.epsilon = 1e-12]
