version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [embedding, gelu, layer_norm, pad]
heads:
  masked_lm:
    class: BertForMaskedLM
    adjustments: &biased
      "True":
        - import mindspore
        - "model.cls.predictions.decoder.has_bias = True  # it would never add its bias"
        - model.cls.predictions.decoder.bias_add = mindspore.ops.BiasAdd()
  pretraining: {class: BertForPreTraining, adjustments: *biased}
