version: 1
imports: [mindspore, mindcv, mindone]
title: MindSpore
guess_rank: 4
extends: torch
kinds:
  embedding: {embedding_table: weight}
  # One-dimensional convolutions run as two-dimensional ones.
  conv1d: &line
    weight: {from: weight, as: a b k -> a b 1 k}
    bias: bias
  conv_transpose1d: *line
  depthwise_conv1d: *line
  batch_norm:
    - {gamma: weight, beta: bias, moving_mean: mean, moving_variance: variance}
    - {bn2d.gamma: weight, bn2d.beta: bias, bn2d.moving_mean: mean, bn2d.moving_variance: variance}
  layer_norm: &norm {gamma: weight, beta: bias}
  group_norm: *norm
  instance_norm: *norm
  prelu: {w: weight}
