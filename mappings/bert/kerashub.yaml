# A preset. The names below `task/` are those of its task.weights.h5.
version: 1
convention: keras3
default_for: []
backbone: keras_hub.models:{Family}Backbone
model: keras_hub.models:{Family}Backbone
words: {Family: Bert}
optional_arguments:
  vocabulary_size: =vocab
  num_layers: =layers
  num_heads: =heads
  hidden_dim: =hidden
  intermediate_dim: =inner
  max_sequence_length: =positions
  num_segments: =token_types
reads_arguments: {model_type: "'bert' if class_name == 'BertBackbone' else class_name"}
output_names: {sequence_output: last_hidden_state, pooled_output: pooler_output}
options: {hidden_act: {default: gelu_new, only: [gelu, gelu_new]}}
adjustments:
  hidden_act == 'gelu':
    - import keras
    - "for block in keras.tree.flatten(getattr(model, 'backbone', model).transformer_layers):"
    - "    block._feedforward_intermediate_dense.activation = keras.activations.gelu  # its own is approximate"
always: [pooler]
modules:
  embeddings.word: layers/reversible_embedding
  embeddings.position: layers/position_embedding
  embeddings.type: layers/embedding
  embeddings.norm: layers/layer_normalization
  block.{i}: {use: kerashub_bert_block, at: "layers/transformer_encoder{_i}/"}
  pooler: layers/dense
  mlm.transform: task/layers/masked_lm_head/_intermediate_dense
  mlm.norm: task/layers/masked_lm_head/_intermediate_layer_norm
  mlm.decoder: {name: task/layers/masked_lm_head, only: [bias], names: {bias: vars/0}}
  classifier: task/layers/dense
unpaired: [embeddings.position, mlm.transform, mlm.decoder]
heads:
  base: {embedder: "keras_hub.models:BertTextEmbedder"}
  masked_lm:
    model: keras_hub.models:{Family}MaskedLM
    options: {hidden_act: {default: gelu_new, only: [gelu]}}
    adjustments:
      "True": [model.masked_lm_head._intermediate_layer_norm.epsilon = 1e-12]
  classification:
    model: keras_hub.models:{Family}TextClassifier
    arguments: {num_classes: =labels}
