version: 1
extends: llama/kerashub
variants: {family: null}
words: {Family: Mixtral, family: mixtral}
optional_arguments:
  tie_word_embeddings: null
  num_experts: =experts
  top_k: =num_experts_per_tok
  sliding_window: =sliding_window
options: {num_experts_per_tok: any, sliding_window: any}
unties_when: "True"
no_parity_when:
  query_width != hidden: this model's heads always share out its hidden size
omits: {linear: [bias]}
modules:
  block.{i}: {use: kerashub_attention, at: "layers/mixtral_transformer_decoder{_i}/_self_attention_layer/"}
  block.{i}.gate: null
  block.{i}.up: null
  block.{i}.down: null
  block.{i}.router: layers/mixtral_transformer_decoder{_i}/_sparse_moe_block/_sparse_feedforward_gate_dense
  norm: layers/mixtral_layer_normalization
tensors:
  layers/mixtral_transformer_decoder{_i}/_sparse_moe_block/expert_bank/vars/0:
    {from: "block.{i}.expert.{e}.gate.weight", as: out in -> in out, stack: e}
  layers/mixtral_transformer_decoder{_i}/_sparse_moe_block/expert_bank/vars/1:
    {from: "block.{i}.expert.{e}.up.weight", as: out in -> in out, stack: e}
  layers/mixtral_transformer_decoder{_i}/_sparse_moe_block/expert_bank/vars/2:
    {from: "block.{i}.expert.{e}.down.weight", as: out in -> in out, stack: e}
heads: {base: null}
