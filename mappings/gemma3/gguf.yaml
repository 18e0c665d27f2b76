version: 1
extends: gemma2/gguf
options:
  query_pre_attn_scalar: {only: ["=hidden // heads if layers == 62 else head_size"]}
  attn_logit_softcapping: null
  global_theta: any
  local_theta: any
no_parity_when: null
modules:
  block.{i}.query_norm: {name: "blk.{i}.attn_q_norm", plus: 1}
  block.{i}.key_norm: {name: "blk.{i}.attn_k_norm", plus: 1}
variants:
  tied:
    false: {modules: {lm_head: output}}
    true: {}
