# PaddleClas keeps timm's names.
version: 1
extends: timm
convention: paddle
marker: attn.qkv
model: null
