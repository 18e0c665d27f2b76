version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:Wav2Vec2Config
writes_config: true
prefixes: ["", wav2vec2.]
always: [mask_token]
may_lack: ["*masked_spec_embed"]  # only training reads it, and a config may do without it
may_skip: ["*masked_spec_embed"]
modules:
  mask_token: masked_spec_embed
  conv.{k}: feature_extractor.conv_layers.{k}.conv
  conv.{k}.norm: feature_extractor.conv_layers.{k}.layer_norm
  projection_norm: feature_projection.layer_norm
  projection: feature_projection.projection
  norm: encoder.layer_norm
  block.{i}: {use: projections, at: "encoder.layers.{i}.attention."}
  block.{i}.attention_norm: encoder.layers.{i}.layer_norm
  block.{i}.up: encoder.layers.{i}.feed_forward.intermediate_dense
  block.{i}.down: encoder.layers.{i}.feed_forward.output_dense
  block.{i}.mlp_norm: encoder.layers.{i}.final_layer_norm
  lm_head: lm_head
tensors:
  encoder.pos_conv_embed.conv.bias: position.offset.weight
unpaired: [mask_token, "conv.{k}.norm"]  # a library may norm the channels along either axis
variants:
  weight_norm:
    older:
      tensors:
        encoder.pos_conv_embed.conv.weight_g: position.magnitude.weight
        encoder.pos_conv_embed.conv.weight_v: position.direction.weight
      load_names: {weight_g: parametrizations.weight.original0, weight_v: parametrizations.weight.original1}
    parametrized:
      tensors:
        encoder.pos_conv_embed.conv.parametrizations.weight.original0: position.magnitude.weight
        encoder.pos_conv_embed.conv.parametrizations.weight.original1: position.direction.weight
heads:
  base: {class: Wav2Vec2Model}
  ctc: {class: Wav2Vec2ForCTC}
