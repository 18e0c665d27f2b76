# transformers 4's tf_model.h5. A name is the top layer, the model's scope, then the variable.
version: 1
convention: keras
model: transformers:TF{class}
config_class: transformers:T5Config
writes_config: true
scope: tft5_model
respell: {shared/weight: shared/embeddings}
names:
  rms_norm: {weight: weight}
options:
  layer_norm_epsilon: any
  relative_attention_max_distance: any
  dense_act_fn: {only: [gelu, gelu_new, gelu_fast, gelu_10, quick_gelu, relu, silu, swish, mish, sigmoid, tanh]}
  scale_decoder_outputs: {only: [=tied]}
unties_when: not scale_decoder_outputs
modules:
  embedding: shared/{scope}/shared
  encoder_position_bias: encoder/{scope}/encoder/block_._0/layer_._0/SelfAttention/relative_attention_bias
  encoder.{i}.self_norm: encoder/{scope}/encoder/block_._{i}/layer_._0/layer_norm
  encoder.{i}.self.query: encoder/{scope}/encoder/block_._{i}/layer_._0/SelfAttention/q
  encoder.{i}.self.key: encoder/{scope}/encoder/block_._{i}/layer_._0/SelfAttention/k
  encoder.{i}.self.value: encoder/{scope}/encoder/block_._{i}/layer_._0/SelfAttention/v
  encoder.{i}.self.output: encoder/{scope}/encoder/block_._{i}/layer_._0/SelfAttention/o
  encoder.{i}.mlp_norm: encoder/{scope}/encoder/block_._{i}/layer_._1/layer_norm
  encoder.{i}.up: encoder/{scope}/encoder/block_._{i}/layer_._1/DenseReluDense/wi
  encoder.{i}.down: encoder/{scope}/encoder/block_._{i}/layer_._1/DenseReluDense/wo
  encoder_norm: encoder/{scope}/encoder/final_layer_norm
  decoder_position_bias: decoder/{scope}/decoder/block_._0/layer_._0/SelfAttention/relative_attention_bias
  decoder.{j}.self_norm: decoder/{scope}/decoder/block_._{j}/layer_._0/layer_norm
  decoder.{j}.self.query: decoder/{scope}/decoder/block_._{j}/layer_._0/SelfAttention/q
  decoder.{j}.self.key: decoder/{scope}/decoder/block_._{j}/layer_._0/SelfAttention/k
  decoder.{j}.self.value: decoder/{scope}/decoder/block_._{j}/layer_._0/SelfAttention/v
  decoder.{j}.self.output: decoder/{scope}/decoder/block_._{j}/layer_._0/SelfAttention/o
  decoder.{j}.cross_norm: decoder/{scope}/decoder/block_._{j}/layer_._1/layer_norm
  decoder.{j}.cross.query: decoder/{scope}/decoder/block_._{j}/layer_._1/EncDecAttention/q
  decoder.{j}.cross.key: decoder/{scope}/decoder/block_._{j}/layer_._1/EncDecAttention/k
  decoder.{j}.cross.value: decoder/{scope}/decoder/block_._{j}/layer_._1/EncDecAttention/v
  decoder.{j}.cross.output: decoder/{scope}/decoder/block_._{j}/layer_._1/EncDecAttention/o
  decoder.{j}.mlp_norm: decoder/{scope}/decoder/block_._{j}/layer_._2/layer_norm
  decoder.{j}.up: decoder/{scope}/decoder/block_._{j}/layer_._2/DenseReluDense/wi
  decoder.{j}.down: decoder/{scope}/decoder/block_._{j}/layer_._2/DenseReluDense/wo
  decoder_norm: decoder/{scope}/decoder/final_layer_norm
tensors:
  encoder/{scope}/shared/embeddings: embedding.weight
  decoder/{scope}/shared/embeddings: embedding.weight
variants:
  gated:
    false: {}
    true:
      modules:
        encoder.{i}.up: encoder/{scope}/encoder/block_._{i}/layer_._1/DenseReluDense/wi_1
        encoder.{i}.gate: encoder/{scope}/encoder/block_._{i}/layer_._1/DenseReluDense/wi_0
        decoder.{j}.up: decoder/{scope}/decoder/block_._{j}/layer_._2/DenseReluDense/wi_1
        decoder.{j}.gate: decoder/{scope}/decoder/block_._{j}/layer_._2/DenseReluDense/wi_0
  tied:
    true: {}
    false: {modules: {lm_head: "lm_head/{scope}/lm_head"}}
heads:
  generation: {class: T5ForConditionalGeneration}
  base: {class: T5Model}
