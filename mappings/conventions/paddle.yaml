version: 1
imports: [paddle, paddlenlp, paddleclas]
title: Paddle
guess_rank: 2
bfloat16_as: uint16  # numpy has no bfloat16, and Paddle has no uint16 of its own
optimizer_keys: 'LR_Scheduler|.*_(moment\d?|velocity|beta\d_pow_acc)_\d+'
extends: torch
kinds:
  linear:
    weight: {from: weight, as: out in -> in out}  # Paddle computes x @ W
    bias: bias
  batch_norm: {weight: weight, bias: bias, _mean: mean, _variance: variance}
  instance_norm: {scale: weight, bias: bias}
  prelu: {_weight: weight}
  attention:
    - q_proj.weight: {from: query.weight, as: out in -> in out}
      q_proj.bias: query.bias
      k_proj.weight: {from: key.weight, as: out in -> in out}
      k_proj.bias: key.bias
      v_proj.weight: {from: value.weight, as: out in -> in out}
      v_proj.bias: value.bias
      out_proj.weight: {from: output.weight, as: out in -> in out}
      out_proj.bias: output.bias
    # PaddleDetection packs the three side by side.
    - in_proj_weight: {from: [query.weight, key.weight, value.weight], as: out in -> in out}
      in_proj_bias: [query.bias, key.bias, value.bias]
      out_proj.weight: {from: output.weight, as: out in -> in out}
      out_proj.bias: output.bias
  # A state dict lists each weight twice: as cuDNN names it, and under its cell.
  lstm: &recurrent
    - "weight_ih_l{n}": "{n}.forward.input_weight"
      "weight_hh_l{n}": "{n}.forward.hidden_weight"
      "bias_ih_l{n}": "{n}.forward.input_bias"
      "bias_hh_l{n}": "{n}.forward.hidden_bias"
      "{n}.cell.weight_ih": "{n}.forward.input_weight"
      "{n}.cell.weight_hh": "{n}.forward.hidden_weight"
      "{n}.cell.bias_ih": "{n}.forward.input_bias"
      "{n}.cell.bias_hh": "{n}.forward.hidden_bias"
    - "weight_ih_l{n}": "{n}.forward.input_weight"
      "weight_hh_l{n}": "{n}.forward.hidden_weight"
      "bias_ih_l{n}": "{n}.forward.input_bias"
      "bias_hh_l{n}": "{n}.forward.hidden_bias"
      "weight_ih_l{n}_reverse": "{n}.backward.input_weight"
      "weight_hh_l{n}_reverse": "{n}.backward.hidden_weight"
      "bias_ih_l{n}_reverse": "{n}.backward.input_bias"
      "bias_hh_l{n}_reverse": "{n}.backward.hidden_bias"
      "{n}.cell_fw.weight_ih": "{n}.forward.input_weight"
      "{n}.cell_fw.weight_hh": "{n}.forward.hidden_weight"
      "{n}.cell_fw.bias_ih": "{n}.forward.input_bias"
      "{n}.cell_fw.bias_hh": "{n}.forward.hidden_bias"
      "{n}.cell_bw.weight_ih": "{n}.backward.input_weight"
      "{n}.cell_bw.weight_hh": "{n}.backward.hidden_weight"
      "{n}.cell_bw.bias_ih": "{n}.backward.input_bias"
      "{n}.cell_bw.bias_hh": "{n}.backward.hidden_bias"
  gru: *recurrent
  rnn: *recurrent
