version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:T5Config
writes_config: true
ignore:
  "*EncDecAttention.relative_attention_bias.weight": never read by cross-attention
options:
  layer_norm_epsilon: any
  relative_attention_max_distance: any
  dense_act_fn: any
  scale_decoder_outputs: any
modules:
  embedding: shared
  encoder_position_bias: encoder.block.0.layer.0.SelfAttention.relative_attention_bias
  encoder.{i}.self_norm: encoder.block.{i}.layer.0.layer_norm
  encoder.{i}.self.query: encoder.block.{i}.layer.0.SelfAttention.q
  encoder.{i}.self.key: encoder.block.{i}.layer.0.SelfAttention.k
  encoder.{i}.self.value: encoder.block.{i}.layer.0.SelfAttention.v
  encoder.{i}.self.output: encoder.block.{i}.layer.0.SelfAttention.o
  encoder.{i}.mlp_norm: encoder.block.{i}.layer.1.layer_norm
  encoder.{i}.up: encoder.block.{i}.layer.1.DenseReluDense.wi
  encoder.{i}.down: encoder.block.{i}.layer.1.DenseReluDense.wo
  encoder_norm: encoder.final_layer_norm
  decoder_position_bias: decoder.block.0.layer.0.SelfAttention.relative_attention_bias
  decoder.{j}.self_norm: decoder.block.{j}.layer.0.layer_norm
  decoder.{j}.self.query: decoder.block.{j}.layer.0.SelfAttention.q
  decoder.{j}.self.key: decoder.block.{j}.layer.0.SelfAttention.k
  decoder.{j}.self.value: decoder.block.{j}.layer.0.SelfAttention.v
  decoder.{j}.self.output: decoder.block.{j}.layer.0.SelfAttention.o
  decoder.{j}.cross_norm: decoder.block.{j}.layer.1.layer_norm
  decoder.{j}.cross.query: decoder.block.{j}.layer.1.EncDecAttention.q
  decoder.{j}.cross.key: decoder.block.{j}.layer.1.EncDecAttention.k
  decoder.{j}.cross.value: decoder.block.{j}.layer.1.EncDecAttention.v
  decoder.{j}.cross.output: decoder.block.{j}.layer.1.EncDecAttention.o
  decoder.{j}.mlp_norm: decoder.block.{j}.layer.2.layer_norm
  decoder.{j}.up: decoder.block.{j}.layer.2.DenseReluDense.wi
  decoder.{j}.down: decoder.block.{j}.layer.2.DenseReluDense.wo
  decoder_norm: decoder.final_layer_norm
  lm_head: lm_head
tensors:
  encoder.embed_tokens.weight: embedding.weight
  decoder.embed_tokens.weight: embedding.weight
variants:
  gated:
    false: {}
    true:
      modules:
        encoder.{i}.up: encoder.block.{i}.layer.1.DenseReluDense.wi_1
        encoder.{i}.gate: encoder.block.{i}.layer.1.DenseReluDense.wi_0
        decoder.{j}.up: decoder.block.{j}.layer.2.DenseReluDense.wi_1
        decoder.{j}.gate: decoder.block.{j}.layer.2.DenseReluDense.wi_0
heads:
  generation: {class: T5ForConditionalGeneration}
  base: {class: T5Model}
