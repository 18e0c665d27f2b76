version: 1
extends: qwen3
about: Qwen3 with a mixture of experts in every block
model_types: [qwen3_moe]
modules:
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: {kind: linear, shape: [experts, hidden], bias: false}
  block.{i}.expert.{e}: {use: gated_mlp, bias: false}
config_keys:
  intermediate_size: null
  moe_intermediate_size: inner
  num_experts: experts
formulas: {family: "'qwen3_moe'"}
options: {num_experts_per_tok: 8, norm_topk_prob: false}
harmless: [intermediate_size, num_local_experts, decoder_sparse_step, mlp_only_layers, output_router_logits,
           router_aux_loss_coef]
