version: 1
convention: gguf
judge: llama.cpp
writes_config: true
config: {model_type: gpt2}
options: {layer_norm_epsilon: any}
modules:
  embeddings.word: token_embd
  embeddings.position: position_embd
  block.{i}.attention_norm: blk.{i}.attn_norm
  block.{i}.attention:
    name: blk.{i}.attn_qkv
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
  block.{i}.attention_output: blk.{i}.attn_output
  block.{i}.mlp_norm: blk.{i}.ffn_norm
  block.{i}.up: blk.{i}.ffn_up
  block.{i}.down: blk.{i}.ffn_down
  norm: output_norm
  lm_head: output
heads:
  causal_lm: {}
  base: {}  # GPT-2's published file holds only the trunk, and llama.cpp ties the head
variants:
  tied:
    false: {}
    true: {modules: {lm_head: null}}
