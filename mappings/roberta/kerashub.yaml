# Its positions count from 0, and hold the embedding of the only type of token. It has no pooler.
version: 1
extends: distilbert/kerashub
optional_arguments: {max_sequence_length: =max_tokens}
reads_arguments:
  model_type: >-
    'roberta' if class_name == 'RobertaBackbone' else 'xlm-roberta' if class_name == 'XLMRobertaBackbone'
    else class_name
options: {layer_norm_eps: {default: 1.0e-5, only: [1.0e-5, 1.0e-12]}}
adjustments:
  layer_norm_eps == 1e-12:
    - "for layer in model._flatten_layers():"
    - "    if type(layer).__name__ == 'LayerNormalization': layer.epsilon = 1e-12"
no_parity_when:
  token_types > 1: it knows only one type of token
folds: {embeddings.type: embeddings.position}
lacks: [pooler]
modules:
  embeddings.position: {name: layers/token_and_position_embedding/position_embedding, skip: 2}
variants:
  model_type:
    roberta: {words: {Family: Roberta}}
    xlm-roberta: {words: {Family: XLMRoberta}, embedder: "keras_hub.models:XLMRobertaTextEmbedder"}
heads:
  masked_lm: {model: "keras_hub.models:{Family}MaskedLM"}
