# llama.cpp's models. Their layers are stored as torch's are, under names of their own.
version: 1
title: GGUF
extends: torch
framework: torch
kinds: {}
# Its kernels read vectors, the routers of experts and the tables of positions only as float32.
always_float32: {vectors: true, names: ["*.ffn_gate_inp.weight", "*.ffn_gate_inp_shexp.weight",
                                        position_embd.weight, token_types.weight, "*.attn_rel_b.weight"]}
