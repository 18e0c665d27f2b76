# llama.cpp's names. For Llama and Mistral its rotary embedding turns neighbouring pairs of a head's
# values, as Meta's does. For Qwen2 and the later families it pairs the two halves, as transformers does.
version: 1
convention: gguf
judge: llama.cpp
writes_config: true
options:
  rope_type: {only: [default, linear, yarn, llama3]}
  rope_factor: any
  rope_low_factor: any
  rope_high_factor: any
  rope_positions: any
  max_position_embeddings: any
modules:
  embedding: token_embd
  block.{i}.attention_norm: blk.{i}.attn_norm
  block.{i}.query: blk.{i}.attn_q
  block.{i}.key: blk.{i}.attn_k
  block.{i}.value: blk.{i}.attn_v
  block.{i}.attention_output: blk.{i}.attn_output
  block.{i}.mlp_norm: blk.{i}.ffn_norm
  block.{i}.gate: blk.{i}.ffn_gate
  block.{i}.up: blk.{i}.ffn_up
  block.{i}.down: blk.{i}.ffn_down
  norm: output_norm
  lm_head: output
heads:
  causal_lm: {}
variants:
  tied:
    false: {}
    true: {modules: {lm_head: null}}
  family:
    llama: &paired
      config: {model_type: llama}
      modules:
        block.{i}.query:
          name: blk.{i}.attn_q
          as: &rotary
            weight: (h 2 half_head) in -> (h half_head 2) in
            bias: (h 2 half_head) -> (h half_head 2)
        block.{i}.key: {name: "blk.{i}.attn_k", as: *rotary}
    mistral: *paired
    qwen2:
      options: {rope_type: {only: [default, linear, yarn]}}
