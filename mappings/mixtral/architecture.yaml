version: 1
extends: llama
about: Mixtral
model_types: [mixtral]
modules:
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: {kind: linear, shape: [experts, hidden], bias: false}
  block.{i}.expert.{e}: {use: gated_mlp, bias: false}
config_keys: {num_local_experts: experts}
formulas: {family: "'mixtral'"}
trial: {rope_theta: 1000000.0, epsilon: 1.0e-5}
options: {num_experts_per_tok: 2}
harmless: [output_router_logits, router_aux_loss_coef, router_jitter_noise]
