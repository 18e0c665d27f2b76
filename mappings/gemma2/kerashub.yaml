version: 1
extends: gemma/kerashub
optional_arguments:
  use_post_attention_norm: =True
  use_post_ffw_norm: =True
  query_head_dim_normalize: =True  # its blocks do so whatever this says
  attention_logit_soft_cap: =attn_logit_softcapping
  final_logit_soft_cap: =final_logit_softcapping
  use_sliding_window_attention: =True
  sliding_window_size: =sliding_window
options:
  query_pre_attn_scalar: {only: [=head_size], default: =head_size}
  attn_logit_softcapping: any
  final_logit_softcapping: any
  sliding_window: any
modules:
  block.{i}.attention_output_norm: layers/{family}_decoder_block{_i}/post_attention_norm
  block.{i}.mlp_output_norm: layers/{family}_decoder_block{_i}/post_ffw_norm
