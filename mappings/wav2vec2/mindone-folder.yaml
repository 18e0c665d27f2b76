version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [gelu, layer_norm, norm, rand, uniform]
variants: null
tensors:
  encoder.pos_conv_embed.conv.weight_g: position.magnitude.weight
  encoder.pos_conv_embed.conv.weight_v: position.direction.weight
may_lack: ["*masked_spec_embed", "*weight_norm_cell.weight"]  # it computes the second from its parts
