version: 1
extends: qwen3_moe
about: Qwen1.5 and Qwen2 with a mixture of experts, and one that is shared
model_types: [qwen2_moe]
modules:
  block.{i}.query_norm: null
  block.{i}.key_norm: null
  block.{i}.shared: {use: gated_mlp, bias: false, sizes: {inner: shared_inner}}
  block.{i}.shared_router: {kind: linear, shape: [1, hidden], bias: false}
config_keys: {shared_expert_intermediate_size: shared_inner}
formulas: {family: "'qwen2_moe'", heads: null}
options: {num_experts_per_tok: 4}
harmless: [qkv_bias]
