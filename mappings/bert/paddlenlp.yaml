version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:BertConfig
writes_config: true
prefixes: ["", bert.]
always: [pooler]
respell: {cls.predictions.decoder_weight: cls.predictions.decoder.weight}
no_parity_when:
  layer_norm_eps > 0.001: Paddle's layer norm takes no epsilon above 0.001
options:
  hidden_act: {only: [gelu, relu, relu6, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
  pool_act: any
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
  mlm.transform: cls.predictions.transform
  mlm.norm: cls.predictions.layer_norm
  mlm.decoder: {name: cls.predictions.decoder, as: {weight: out in -> out in}}  # not transposed, to share the embedding
  sentence_pair: cls.seq_relationship
  classifier: classifier
  span: classifier
tensors:
  cls.predictions.decoder_bias: mlm.decoder.bias
heads:
  base: {class: BertModel}
  masked_lm: {class: BertForMaskedLM}
  pretraining: {class: BertForPretraining}
  classification: {class: BertForSequenceClassification}
  token_tagging: {class: BertForTokenClassification}
  question_answering: {class: BertForQuestionAnswering}
