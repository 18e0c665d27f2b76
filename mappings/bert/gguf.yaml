# llama.cpp's names. It runs the pooler only before a classifier, and reads no token's type.
version: 1
convention: gguf
judge: llama.cpp
writes_config: true
options: {layer_norm_eps: any}
modules:
  embeddings.word: token_embd
  embeddings.position: position_embd
  embeddings.type: token_types
  embeddings.norm: token_embd_norm
  block.{i}.query: blk.{i}.attn_q
  block.{i}.key: blk.{i}.attn_k
  block.{i}.value: blk.{i}.attn_v
  block.{i}.attention_output: blk.{i}.attn_output
  block.{i}.attention_norm: blk.{i}.attn_output_norm
  block.{i}.up: blk.{i}.ffn_up
  block.{i}.down: blk.{i}.ffn_down
  block.{i}.output_norm: blk.{i}.layer_output_norm
  pooler: cls
  classifier: cls.output
heads:
  base: {}
  classification:
    no_parity_when:
      labels == 1 and token_types > 1:
        llama.cpp gives a document's tokens the type of the query's, so this reranker's scores change
    agreement: [llama.cpp gives every token the first text's type. So only single texts get the source's answer.]
