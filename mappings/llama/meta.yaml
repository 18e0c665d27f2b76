# Meta's consolidated.NN.pth. Its rotary embedding turns neighbouring
# pairs of a head's values, where transformers pairs the two halves.
version: 1
convention: torch
reads_config: {dim: hidden, n_layers: layers, n_heads: heads, n_kv_heads: kv_heads, norm_eps: epsilon, hidden_dim: inner}
options:
  rope_type:  # with factors that the release fixes in its code, and that params.json leaves out
    spelled: {"Meta's own": {use_scaled_rope: true}}
    advice: >-
      For Llama 3.1 and 3.3, pass --set rope_type=llama3 --set rope_factor=8.0 --set rope_low_factor=1.0
      --set rope_high_factor=4.0 --set rope_positions=8192. The 1B and 3B of Llama 3.2 have the factor 32.0.
  max_position_embeddings: {key: max_seq_len}
  sliding_window: any
harmless: [multiple_of, ffn_dim_multiplier, max_batch_size]
partial_when:
  dim('block.0.attention_output.weight', 1) * 2 <= dim('block.0.attention_output.weight', 0) and not stated('head_size'):
    its heads cover only a part of its hidden size
shares_config: false
agreement:
  - params.json may give no context length; set max_position_embeddings in the config.
ignore:
  rope.freqs: &made the rotary frequencies, which the model makes itself
  "*.rope.freqs": *made
modules:
  embedding: tok_embeddings
  block.{i}.attention_norm: layers.{i}.attention_norm
  block.{i}.query:
    name: layers.{i}.attention.wq
    as: &rotary
      weight: (h 2 half_head) in -> (h half_head 2) in
      bias: (h 2 half_head) -> (h half_head 2)
  block.{i}.key:
    name: layers.{i}.attention.wk
    as: *rotary
  block.{i}.value: layers.{i}.attention.wv
  block.{i}.attention_output: layers.{i}.attention.wo
  block.{i}.mlp_norm: layers.{i}.ffn_norm
  block.{i}.gate: layers.{i}.feed_forward.w1
  block.{i}.up: layers.{i}.feed_forward.w3
  block.{i}.down: layers.{i}.feed_forward.w2
  norm: norm
  lm_head: output
heads:
  causal_lm: {}
  base: {}
rank_count: (n_heads * head_dim if stated('head_dim') else width) // dim('layers.0.attention.wo.weight', 1)
ranks:
  tok_embeddings.weight: 0 if shape[1] == width else 1  # by token since Llama 3
  output.weight: 0
  "*.w[qkv13].weight": 0
  "*.w[o2].weight": 1
