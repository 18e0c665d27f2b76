version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:{Family}Config
writes_config: true
prefixes: ["", model.]
ignore:
  "*rotary_emb.inv_freq": the rotary frequencies, which the model makes itself
options:
  hidden_act: any
  rope_type: {only: [default, linear, dynamic, yarn, longrope, llama3]}
  rope_factor: any
  rope_low_factor: any
  rope_high_factor: any
  rope_positions: any
  max_position_embeddings: any
modules:
  embedding: embed_tokens
  block.{i}.attention_norm: layers.{i}.input_layernorm
  block.{i}.query: layers.{i}.self_attn.q_proj
  block.{i}.key: layers.{i}.self_attn.k_proj
  block.{i}.value: layers.{i}.self_attn.v_proj
  block.{i}.attention_output: layers.{i}.self_attn.o_proj
  block.{i}.mlp_norm: layers.{i}.post_attention_layernorm
  block.{i}.gate: layers.{i}.mlp.gate_proj
  block.{i}.up: layers.{i}.mlp.up_proj
  block.{i}.down: layers.{i}.mlp.down_proj
  norm: norm
  lm_head: lm_head
heads:
  base: {class: "{Family}Model"}
  causal_lm: {class: "{Family}ForCausalLM"}
variants:
  family:
    llama: {words: {Family: Llama}}
    mistral:
      words: {Family: Mistral}
      options: {sliding_window: {default: 4096}}
    qwen2:
      words: {Family: Qwen2}
      options: {sliding_window: {default: 4096}, use_sliding_window: any}
