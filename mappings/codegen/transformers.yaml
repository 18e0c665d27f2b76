version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:CodeGenConfig
writes_config: true
prefixes: ["", transformer.]
ignore:
  "*.attn.causal_mask": the causal mask, which the model makes itself
modules:
  embedding: wte
  block.{i}.mlp_norm: h.{i}.ln_1
  block.{i}.attention: h.{i}.attn.qkv_proj
  block.{i}.attention_output: h.{i}.attn.out_proj
  block.{i}.up: h.{i}.mlp.fc_in
  block.{i}.down: h.{i}.mlp.fc_out
  norm: ln_f
  lm_head: lm_head
heads:
  base: {class: CodeGenModel}
  causal_lm: {class: CodeGenForCausalLM}
