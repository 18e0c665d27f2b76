version: 1
convention: paddle
default_for: [paddle]
marker: post_attention_layernorm
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:{Family}Config
writes_config: true
prefixes: ["", "{family}."]
ignore:
  "*rotary_emb.inv_freq": the rotary frequencies, which the model makes itself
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
  tied:
    false: {}
    true:
      modules:
        lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  family:
    llama: {words: {Family: Llama, family: llama}}
    mistral:
      words: {Family: Mistral, family: mistral}
      modules: {lm_head: lm_head}  # its model never ties
      config: {tie_word_embeddings: false}
    qwen2: {words: {Family: Qwen2, family: qwen2}}
