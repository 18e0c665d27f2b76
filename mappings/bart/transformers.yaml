version: 1
convention: torch
default_for: [torch]
model: transformers:{class}
config_class: transformers:BartConfig
writes_config: true
prefixes: ["", model.]
always: [logits_bias]
may_lack: [final_logits_bias]  # the model makes it, of zeros
ignore:
  "*coder.version": the version of fairseq's format, which no model reads
modules:
  embedding: shared
  encoder.position: encoder.embed_positions
  encoder.embedding_norm: encoder.layernorm_embedding
  encoder.block.{i}: {use: bart_block, at: "encoder.layers.{i}."}
  decoder.position: decoder.embed_positions
  decoder.embedding_norm: decoder.layernorm_embedding
  decoder.block.{j}: {use: bart_block, at: "decoder.layers.{j}."}
  decoder.block.{j}.cross: {use: bart_cross_attention, at: "decoder.layers.{j}."}
  lm_head: lm_head
  logits_bias: final_logits_bias
  classifier_dense: classification_head.dense
  classifier: classification_head.out_proj
  span: qa_outputs
tensors:
  encoder.embed_tokens.weight: embedding.weight
  decoder.embed_tokens.weight: embedding.weight
heads:
  base: {class: BartModel}
  generation: {class: BartForConditionalGeneration}
  classification: {class: BartForSequenceClassification}
  question_answering: {class: BartForQuestionAnswering}
