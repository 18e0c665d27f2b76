# llama.cpp runs it as a BERT, whose positions count from 0.
version: 1
extends: bert/gguf
modules:
  embeddings.position: {name: position_embd, skip: 2}
heads:
  classification:
    modules: {pooler: null, classifier_dense: cls}
