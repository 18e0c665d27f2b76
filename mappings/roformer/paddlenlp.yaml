version: 1
extends: bert/paddlenlp
config_class: paddlenlp.transformers:RoFormerConfig
prefixes: ["", roformer.]
respell: null
options: {rotary_value: any}
modules: {embeddings.position: null, mlm.decoder: null}
tensors: {cls.predictions.decoder_weight: mlm.decoder.weight}
heads:
  base: {class: RoFormerModel}
  masked_lm: {class: RoFormerForMaskedLM}
  pretraining: null
  classification: null
  token_tagging: {class: RoFormerForTokenClassification}
  question_answering: {class: RoFormerForQuestionAnswering}
