version: 1
extends: llama/transformers
variants: null
words: {Family: Gemma}
