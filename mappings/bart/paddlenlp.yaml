version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:BartConfig
prefixes: ["", bart.]
options: {activation_function: {only: [gelu, relu]}, scale_embedding: any}
modules:
  encoder.position: encoder.encoder_embed_positions
  encoder.embedding_norm: encoder.encoder_layernorm_embedding
  encoder.block.{i}: {use: paddle_block, at: "encoder.encoder.layers.{i}."}
  decoder.position: decoder.decoder_embed_positions
  decoder.embedding_norm: decoder.decoder_layernorm_embedding
  decoder.block.{j}: {use: paddle_block, at: "decoder.decoder.layers.{j}."}
  decoder.block.{j}.cross: {use: projections, at: "decoder.decoder.layers.{j}.cross_attn."}
  decoder.block.{j}.cross.attention_norm: decoder.decoder.layers.{j}.norm2
  decoder.block.{j}.mlp_norm: decoder.decoder.layers.{j}.norm3
  lm_head: null
  classifier_dense: classifier.dense
  classifier: classifier.out_proj
  span: classifier
tensors: {lm_head_weight: lm_head.weight}
