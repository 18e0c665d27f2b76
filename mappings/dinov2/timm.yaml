version: 1
extends: vit/timm
arguments: {num_classes: 0, init_values: 1.0, global_pool: ""}
agreement: null
modules:
  block.{i}.attention_scale: blocks.{i}.ls1.gamma
  block.{i}.mlp_scale: blocks.{i}.ls2.gamma
heads:
  base: {}
  classification: null
