# Block templates, which any architecture or layout may `use`. See docs/mapping-language.md.
version: 1
blocks:
  # For architectures: the modules' kinds and shapes.
  attention:
    query: &square {kind: linear, shape: [hidden, hidden]}
    key: *square
    value: *square
    attention_output: *square
    attention_norm: &norm {kind: layer_norm, shape: [hidden]}
  mlp:
    up: &widen {kind: linear, shape: [inner, hidden]}
    down: &narrow {kind: linear, shape: [hidden, inner]}
    mlp_norm: *norm
  gated_mlp: {gate: *widen, up: *widen, down: *narrow}
  normed_conv:
    conv: {kind: conv2d, bias: false}
    norm: batch_norm
  normed_depthwise:
    conv: {kind: depthwise_conv2d, bias: false}
    norm: batch_norm
  squeeze_excite: {squeeze: conv2d, excite: conv2d}

  # For layouts: the names that several libraries' models share.
  projections:
    query: q_proj
    key: k_proj
    value: v_proj
    attention_output: out_proj
  fused_projections:
    attention: {name: qkv, join: [query, key, value]}
    attention_output: proj
  bert_projections: {query: query, key: key, value: value}
  gated_projections: {gate: gate_proj, up: up_proj, down: down_proj}
  numbered_mlp: {up: fc1, down: fc2}
  numbered_conv: {conv: "0", norm: "1"}
  numbered_squeeze: {squeeze: fc1, excite: fc2}
  bart_block:
    .: {use: projections, at: self_attn.}
    attention_norm: self_attn_layer_norm
    up: fc1
    down: fc2
    mlp_norm: final_layer_norm
  bart_cross_attention:
    .: {use: projections, at: encoder_attn.}
    attention_norm: encoder_attn_layer_norm
  paddle_block:  # paddle.nn.TransformerEncoderLayer
    .: {use: projections, at: self_attn.}
    attention_norm: norm1
    up: linear1
    down: linear2
    mlp_norm: norm2
  kerashub_grouped_attention:
    query: {name: _query_dense, as: {weight: (heads d) in -> in heads d, bias: (heads d) -> heads d}}
    key: {name: _key_dense, as: &keys {weight: (kv_heads d) in -> in kv_heads d, bias: (kv_heads d) -> kv_heads d}}
    value: {name: _value_dense, as: *keys}
    attention_output: {name: _output_dense, as: &outputs {weight: out (heads d) -> heads d out}}
  kerashub_attention:
    query: {name: query_dense, as: {weight: (heads d) in -> in heads d, bias: (heads d) -> heads d}}
    key: {name: key_dense, as: *keys}
    value: {name: value_dense, as: *keys}
    attention_output: {name: output_dense, as: *outputs}
  kerashub_norms: {attention_norm: _self_attention_layernorm, mlp_norm: _feedforward_layernorm}
  kerashub_gated_mlp:
    gate: _feedforward_gate_dense
    up: _feedforward_intermediate_dense
    down: _feedforward_output_dense
  kerashub_llama_block:
    .: {use: [kerashub_norms, kerashub_gated_mlp]}
    ..: {use: kerashub_grouped_attention, at: _self_attention_layer/}
  kerashub_head_norms: {query_norm: _query_dense_layer_norm, key_norm: _key_dense_layer_norm}
  kerashub_gemma_block:
    attention_norm: pre_attention_norm
    query: {name: attention/query_dense, as: {weight: (heads d) in -> heads in d}}
    key: {name: attention/key_dense, as: &by_head {weight: (kv_heads d) in -> kv_heads in d}}
    value: {name: attention/value_dense, as: *by_head}
    attention_output: {name: attention/output_dense, as: *outputs}
    mlp_norm: pre_ffw_norm
    gate: gating_ffw
    up: gating_ffw_2
    down: ffw_linear
  kerashub_layer:  # its TransformerEncoder and TransformerDecoder, but for their last norm
    .: {use: kerashub_attention, at: _self_attention_layer/, sizes: {kv_heads: heads}}
    attention_norm: _self_attention_layer_norm
    up: _feedforward_intermediate_dense
    down: _feedforward_output_dense
  kerashub_bert_block:
    .: {use: kerashub_layer}
    output_norm: _feedforward_layer_norm
  kerashub_bart_block:
    .: {use: kerashub_layer}
    mlp_norm: _feedforward_layer_norm
  kerashub_cross_attention:
    .: {use: kerashub_attention, at: _cross_attention_layer/, sizes: {kv_heads: heads}}
    attention_norm: _cross_attention_layer_norm
