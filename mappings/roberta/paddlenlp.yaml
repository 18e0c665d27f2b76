version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:RobertaConfig
writes_config: true
prefixes: ["", roberta.]
config: {pad_token_id: 1, cls_token_id: 0}
agreement:
  - set pad_token_id=1 and cls_token_id=0, and start each input with token 0, so that positions count from 2.
no_parity_when:
  layer_norm_eps > 0.001: Paddle's layer norm takes no epsilon above 0.001
options:
  hidden_act: {only: [gelu, relu, relu6, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
  pad_token_id: {only: [1], default: 0}
  cls_token_id: any
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.layer_norm
  block.{i}.query: encoder.layers.{i}.self_attn.q_proj
  block.{i}.key: encoder.layers.{i}.self_attn.k_proj
  block.{i}.value: encoder.layers.{i}.self_attn.v_proj
  block.{i}.attention_output: encoder.layers.{i}.self_attn.out_proj
  block.{i}.attention_norm: encoder.layers.{i}.norm1
  block.{i}.up: encoder.layers.{i}.linear1
  block.{i}.down: encoder.layers.{i}.linear2
  block.{i}.output_norm: encoder.layers.{i}.norm2
  pooler: pooler.dense
  mlm.transform: lm_head.dense
  mlm.norm: lm_head.layer_norm
  mlm.decoder: {name: lm_head.decoder, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  classifier_dense: classifier.dense
  classifier: classifier
  span: classifier
tensors:
  lm_head.bias: mlm.decoder.bias
heads:
  base: {class: RobertaModel}
  masked_lm: {class: RobertaForMaskedLM}
  classification:
    class: RobertaForSequenceClassification
    modules: {classifier: classifier.out_proj}
  token_tagging: {class: RobertaForTokenClassification}
  question_answering: {class: RobertaForQuestionAnswering}
