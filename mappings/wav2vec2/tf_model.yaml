# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:Wav2Vec2Config
writes_config: true
scope: tf_wav2_vec2_model
prefixes: ["wav2vec2/{scope}/wav2vec2/"]
options:
  hidden_act: &activations {only: [gelu, gelu_new, gelu_fast, relu, silu, swish]}
  feat_extract_activation: *activations
  layer_norm_eps: {only: [1.0e-5]}  # torch's norms among the convolutions have no other
  do_stable_layer_norm: any
  conv_dim: any
  conv_kernel: any
  conv_stride: any
no_parity_when:
  min(conv_dim) != max(conv_dim): its convolutions must all have equally many channels
always: [mask_token]
modules:
  mask_token: masked_spec_embed
  conv.{k}: feature_extractor/conv_layers.{k}/conv
  conv.{k}.norm: feature_extractor/conv_layers.{k}/layer_norm
  projection_norm: feature_projection/layer_norm
  projection: feature_projection/projection
  norm: encoder/layer_norm
  block.{i}: {use: projections, at: "encoder/layers.{i}/attention/"}
  block.{i}.attention_norm: encoder/layers.{i}/layer_norm
  block.{i}.up: encoder/layers.{i}/feed_forward/intermediate_dense
  block.{i}.down: encoder/layers.{i}/feed_forward/output_dense
  block.{i}.mlp_norm: encoder/layers.{i}/final_layer_norm
  lm_head: lm_head/{scope}/lm_head
tensors:
  encoder/pos_conv_embed/conv/weight_v: position.direction.weight
  encoder/pos_conv_embed/conv/weight_g: {from: position.magnitude.weight, as: 1 1 k -> k 1 1}
  encoder/pos_conv_embed/conv/bias: position.offset.weight
heads:
  base: {class: Wav2Vec2Model}
  ctc: {class: Wav2Vec2ForCTC, auto_class: false}
