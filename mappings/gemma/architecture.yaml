version: 1
extends: llama
about: Gemma
model_types: [gemma]
typical: "False"  # only a config tells it from Llama
formulas: {family: "'gemma'"}
options:
  hidden_act: gelu_pytorch_tanh
  use_bidirectional_attention: false
harmless: [hidden_activation]
