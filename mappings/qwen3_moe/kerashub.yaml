version: 1
extends: llama/kerashub
variants: {family: null}
words: {Family: Qwen3Moe, family: qwen3_moe}
optional_arguments:
  head_dim: =head_size
  moe_intermediate_dim: =inner
  num_experts: =experts
  top_k: =num_experts_per_tok
  norm_top_k_prob: =norm_topk_prob
options: {num_experts_per_tok: any, norm_topk_prob: any}
no_parity_when:
  epsilon != 1e-6: its query and key norms always have the epsilon 1e-6
harmless: [router_aux_loss_coefficient]
omits: {linear: [bias]}
modules:
  block.{i}: {use: kerashub_head_norms, at: "layers/qwen3_moe_transformer_decoder{_i}/_self_attention_layer/"}
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: layers/qwen3_moe_transformer_decoder{_i}/mlp/_sparse_feedforward_gate_dense
tensors:
  layers/qwen3_moe_transformer_decoder{_i}/mlp/expert_bank/vars/0:
    from: ["block.{i}.expert.{e}.gate.weight", "block.{i}.expert.{e}.up.weight"]
    as: out in -> in out
    stack: e
  layers/qwen3_moe_transformer_decoder{_i}/mlp/expert_bank/vars/1:
    {from: "block.{i}.expert.{e}.down.weight", as: out in -> in out, stack: e}
