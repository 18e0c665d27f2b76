version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:WhisperConfig
writes_config: true
prefixes: ["", model.]
modules:
  encoder.conv.{k}: encoder.conv{k+1}
  encoder.position: encoder.embed_positions
  encoder.block.{i}: {use: bart_block, at: "encoder.layers.{i}."}
  encoder.norm: encoder.layer_norm
  embedding: decoder.embed_tokens
  decoder.position: decoder.embed_positions
  decoder.block.{j}: {use: bart_block, at: "decoder.layers.{j}."}
  decoder.block.{j}.cross: {use: bart_cross_attention, at: "decoder.layers.{j}."}
  decoder.norm: decoder.layer_norm
  lm_head: proj_out
heads:
  base: {class: WhisperModel}
  generation: {class: WhisperForConditionalGeneration, auto_class: AutoModelForSpeechSeq2Seq}
