version: 1
convention: paddle
model: paddlenlp.transformers:{class}
class: CLIPModel
config_class: paddlenlp.transformers:CLIPConfig
writes_config: true
towers: {text: [text_model.], vision: [vision_model.]}
options: {text_act: {only: [quick_gelu, gelu]}, vision_act: {only: [quick_gelu, gelu]}}
modules:
  text.embedding: token_embedding
  text.position: positional_embedding
  text.block.{i}: {use: paddle_block, at: "transformer.layers.{i}."}
  text.norm: ln_final
  vision.class_token: class_embedding
  vision.patches: conv1
  vision.position: positional_embedding
  vision.first_norm: ln_pre
  vision.block.{j}: {use: paddle_block, at: "transformer.layers.{j}."}
  vision.norm: ln_post
tensors:
  text_projection: {from: text_projection.weight, as: out in -> in out}
  vision_projection: {from: vision_projection.weight, as: out in -> in out}
  logit_scale: {from: logit_scale.weight, as: -> 1}
