version: 1
extends: llama/transformers
variants: {family: null}
words: {Family: Llama}
