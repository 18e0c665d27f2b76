version: 1
convention: paddle
model: paddlenlp.transformers:{class}
config_class: paddlenlp.transformers:ElectraConfig
writes_config: true
prefixes: ["", electra.]
no_parity_when:
  layer_norm_eps > 0.001: Paddle's layer norm takes no epsilon above 0.001
options:
  hidden_act: {only: [gelu, relu, relu6, silu, swish, mish, sigmoid, tanh]}
  layer_norm_eps: any
modules:
  embeddings.word: embeddings.word_embeddings
  embeddings.position: embeddings.position_embeddings
  embeddings.type: embeddings.token_type_embeddings
  embeddings.norm: embeddings.layer_norm
  projection: embeddings_project
  block.{i}.query: encoder.layers.{i}.self_attn.q_proj
  block.{i}.key: encoder.layers.{i}.self_attn.k_proj
  block.{i}.value: encoder.layers.{i}.self_attn.v_proj
  block.{i}.attention_output: encoder.layers.{i}.self_attn.out_proj
  block.{i}.attention_norm: encoder.layers.{i}.norm1
  block.{i}.up: encoder.layers.{i}.linear1
  block.{i}.down: encoder.layers.{i}.linear2
  block.{i}.output_norm: encoder.layers.{i}.norm2
  discriminator.dense: discriminator_predictions.dense
  discriminator.output: discriminator_predictions.dense_prediction
  mlm.transform: generator_predictions.dense
  mlm.norm: generator_predictions.layer_norm
  mlm.decoder: {name: "", only: [bias], names: {bias: generator_lm_head_bias}}
  classifier_dense: classifier.dense
  classifier: classifier
  span: classifier
heads:
  base: {class: ElectraModel}
  masked_lm:
    class: ElectraForMaskedLM
    options: {hidden_act: null, layer_norm_eps: null}  # only one library's head follows the config
  pretraining: {class: ElectraDiscriminator, auto_class: AutoDiscriminator}
  classification:
    class: ElectraForSequenceClassification
    modules: {classifier: classifier.out_proj}
    options: {hidden_act: null}
  token_tagging: {class: ElectraForTokenClassification}
  question_answering: {class: ElectraForQuestionAnswering}
