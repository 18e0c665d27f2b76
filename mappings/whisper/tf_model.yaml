# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:WhisperConfig
writes_config: true
scope: tf_whisper_model
prefixes: ["model/{scope}/model/"]
options: {activation_function: {only: [gelu, gelu_new, gelu_fast, relu, silu, swish]}}
blocks:
  block:
    .: {use: projections, at: self_attn/}
    attention_norm: self_attn_layer_norm
    ..: {use: numbered_mlp}
    mlp_norm: final_layer_norm
modules:
  encoder.conv.{k}: encoder/conv{k+1}
  encoder.position: {name: encoder/embed_positions, names: {weight: weight}}
  encoder.block.{i}: {use: block, at: "encoder/layers.{i}/"}
  encoder.norm: encoder/layer_norm
  embedding: decoder/embed_tokens
  decoder.position: {name: decoder/embed_positions, names: {weight: weight}}
  decoder.block.{j}: {use: block, at: "decoder/layers.{j}/"}
  decoder.block.{j}.cross: {use: projections, at: "decoder/layers.{j}/encoder_attn/"}
  decoder.block.{j}.cross.attention_norm: decoder/layers.{j}/encoder_attn_layer_norm
  decoder.norm: decoder/layer_norm
unpaired: [encoder.position, decoder.position]
heads:
  base: {class: WhisperModel}
  generation: {class: WhisperForConditionalGeneration, auto_class: TFAutoModelForSpeechSeq2Seq}
