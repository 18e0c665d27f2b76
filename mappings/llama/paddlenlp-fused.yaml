version: 1
extends: paddlenlp
config: &fused {fuse_attention_qkv: true, fuse_attention_ffn: true}
loader_arguments: *fused  # it does not read these from config.json
agreement:
  - set fuse_attention_qkv and fuse_attention_ffn on the model's config.
no_parity_when:
  family == 'mistral': PaddleNLP's Mistral model has no fused layers
modules:
  block.{i}.query: null
  block.{i}.key: null
  block.{i}.value: null
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.attention:  # for each key head: its query heads, its key, its value
    name: layers.{i}.self_attn.qkv_proj
    join: ["block.{i}.query", "block.{i}.key", "block.{i}.value"]
    shares: [query_width, (rows - query_width) // 2, (rows - query_width) // 2]
    groups: heads * (rows - query_width) // 2 // query_width
  block.{i}.mlp:
    name: layers.{i}.mlp.gate_up_fused_proj
    join: ["block.{i}.gate", "block.{i}.up"]
ranks:
  "*.self_attn.qkv_proj.weight": 1
  "*.self_attn.qkv_proj.bias": 0
  "*.mlp.gate_up_fused_proj.weight": {axis: 1, parts: 2}
