version: 1
convention: paddle
default_for: [paddle]
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:{Family}Config
writes_config: true
prefixes: ["", "{family}."]
ignore:
  "*rotary_emb.inv_freq": the rotary frequencies, which the model makes itself
options: {hidden_act: any, max_position_embeddings: any}
no_parity_when:
  query_width != hidden: this model's heads always share out its hidden size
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
  causal_lm:
    class: "{Family}ForCausalLM"
    loader_lines:
      - "model.prepare_attention_mask_for_generation = lambda ids, *_: ids >= 0  # its own does not fit the model"
variants:
  tied:
    false: {}
    true:
      modules:
        lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  family:
    llama:
      words: {Family: Llama, family: llama}
      options:
        hidden_act: null
        rope_type:
          spelled:
            llama3: {rope_scaling.rope_type: llama3}
            linear: {rope_scaling_type: linear}
        rope_factor: {key: "='rope_scaling_factor' if rope_type == 'linear' else 'rope_scaling.factor'"}
        rope_low_factor: {key: rope_scaling.low_freq_factor}
        rope_high_factor: {key: rope_scaling.high_freq_factor}
        rope_positions: {key: rope_scaling.original_max_position_embeddings}
        alibi: any
        use_long_sequence_strategies: any
    mistral:
      words: {Family: Mistral, family: mistral}
      modules: {lm_head: lm_head}  # its model never ties
      config: {tie_word_embeddings: false}
    qwen2: {words: {Family: Qwen2, family: qwen2}}
ranks:
  "*embed_tokens.weight": 0
  lm_head.weight: 0 if shape[0] != width or (shape[1] == width and tie_word_embeddings) else 1
  "*.self_attn.[qkv]_proj.weight": 1
  "*.self_attn.[qkv]_proj.bias": 0
  "*.self_attn.o_proj.weight": 0
  "*.mlp.gate_proj.weight": 1
  "*.mlp.up_proj.weight": 1
  "*.mlp.down_proj.weight": 0
