version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:OPTConfig
writes_config: true
prefixes: ["", model.]
unpaired: ["block.{i}.mlp_norm", "block.{i}.up", "block.{i}.down"]  # these run on one long list of tokens
modules:
  embedding: decoder.embed_tokens
  position: decoder.embed_positions
  block.{i}: {use: bart_block, at: "decoder.layers.{i}."}
  norm: decoder.final_layer_norm
  lm_head: lm_head
heads:
  base: {class: OPTModel}
  causal_lm: {class: OPTForCausalLM}
