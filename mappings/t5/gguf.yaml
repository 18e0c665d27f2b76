version: 1
convention: gguf
judge: llama.cpp
writes_config: true
options:
  layer_norm_epsilon: any
  dense_act_fn: {only: ["='gelu_new' if gated else 'relu'"]}
  scale_decoder_outputs: {only: [=tied]}
unties_when: not scale_decoder_outputs
no_parity_when:
  decoder_layers > layers: llama.cpp cannot load a decoder that is deeper than its encoder
blocks:
  projections: {query: attn_q, key: attn_k, value: attn_v, output: attn_o}
  t5_block:
    self_norm: attn_norm
    self: {use: projections}
    mlp_norm: ffn_norm
    gate: ffn_gate
    up: ffn_up
    down: ffn_down
modules:
  embedding: token_embd
  encoder_position_bias: enc.blk.0.attn_rel_b
  encoder.{i}: {use: t5_block, at: "enc.blk.{i}."}
  encoder_norm: enc.output_norm
  decoder_position_bias: dec.blk.0.attn_rel_b
  decoder.{j}: {use: t5_block, at: "dec.blk.{j}."}
  decoder.{j}.cross_norm: dec.blk.{j}.cross_attn_norm
  decoder.{j}.cross: {use: projections, at: "dec.blk.{j}.cross_"}
variants:
  tied:
    true:  # T5 then scales what its output layer reads, and llama.cpp does not
      tensors:
        dec.output_norm.weight: {from: decoder_norm.weight, times: 1 / sqrt(hidden)}
    false: {modules: {decoder_norm: dec.output_norm, lm_head: output}}
heads:
  generation: {}
