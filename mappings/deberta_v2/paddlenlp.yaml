version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:DebertaV2Config
auto_class: false  # its Auto classes do not list it
agreement:
  - its model gives NaN for a batch with padding, so run texts of one length together.
options:
  hidden_act: {only: [gelu]}
  layer_norm_eps: any
  relative_attention: any
  max_relative_positions: any
  position_buckets: any
  position_biased_input: any
  pos_att_type: any
  share_att_key: any
  norm_rel_ebd: any
  conv_act: {only: [gelu]}
  conv_groups: any
