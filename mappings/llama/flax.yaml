# transformers 4's flax_model.msgpack.
version: 1
extends: transformers
convention: flax_params
default_for: [flax]
model: transformers:Flax{class}
arguments: {_do_init: false}
names: {rms_norm: {weight: weight}}
options:
  hidden_act: {only: [gelu, gelu_new, gelu_pytorch_tanh, quick_gelu, relu, silu, swish, tanh]}
  rope_type: null
no_parity_when:
  rope_theta != 10000: its rotary base is always 10,000
  query_width != hidden: this model's heads always share out its hidden size
  family == 'qwen2': Flax has no Qwen2, and its Llama has no biases on queries, keys and values alone
variants:
  family:
    llama: {words: {Family: Llama}}
    mistral:
      words: {Family: Mistral}
      # Its window is one token wider, and with none it attends to no earlier token.
      options:
        sliding_window:
          default: 4096
          only: [null]
          for_null: =max_position_embeddings if max_position_embeddings else 131072
