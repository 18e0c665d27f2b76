version: 1
extends: transformers
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:MegatronBertConfig
config: {model_type: megatronbert}
prefixes: ["", megatronbert.]
mask: additive
always: [pooler]
options: {hidden_act: {only: [gelu, relu]}, is_decoder: null, layer_norm_eps: null}
buffers:
  embeddings.position_ids: {fill: range, shape: [1, positions], dtype: int64}
modules:
  block.{i}.attention_norm: encoder.layer.{i}.attention.layer_norm
  block.{i}.output_norm: encoder.layer.{i}.layer_norm
  norm: encoder.layer_norm
  mlm.norm: cls.predictions.transform.layer_norm
  mlm.decoder: null
tensors:
  cls.predictions.bias: null
  cls.predictions.decoder_weight: mlm.decoder.weight
  cls.predictions.decoder_bias: mlm.decoder.bias
heads:
  pretraining: {class: MegatronBertForPreTraining, auto_class: false}
