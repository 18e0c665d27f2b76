# transformers' names, with MindSpore's own layers.
version: 1
extends: transformers
convention: mindspore
model: mindone.transformers:{class}
respell: null
default_for: [mindspore]
load_names: {embedding_table: weight, gamma: weight, beta: bias}  # see mindone.yaml
heads:
  masked_lm:
    class: BertForMaskedLM
    attributes: &biased
      cls.predictions.decoder.has_bias: true
      cls.predictions.decoder.bias_add: {call: "mindspore.ops:BiasAdd"}
    agreement: &note
      - mindone 0.5 never adds the output bias; on cls.predictions.decoder, set has_bias = True and bias_add = ops.BiasAdd().
  pretraining: {class: BertForPreTraining, attributes: *biased, agreement: *note}
