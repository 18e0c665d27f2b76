version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:OPTConfig
writes_config: true
prefixes: ["", opt.]
reads_config: {intermediate_size: inner}
config: {intermediate_size: =inner}
options:
  activation_function: {key: hidden_act, only: [relu]}
  do_layer_norm_before: {key: normalize_before, only: [true]}
modules:
  embedding: embeddings.word_embeddings
  position: embeddings.position_embeddings
  block.{i}: {use: paddle_block, at: "decoder.layers.{i}."}
  norm: decoder.final_layer_norm
tensors: {lm_head.decoder_weight: lm_head.weight}
heads:
  base: {class: OPTModel}
  causal_lm: {class: OPTForCausalLM}
