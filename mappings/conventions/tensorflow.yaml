# Variables as Keras layers name them in a name-based checkpoint.
version: 1
title: Keras
guess_rank: 3
class_prefix: TF  # as in a config's TFBertModel
separator: /
channels_last: true
kinds:
  linear:  # also as TF-Slim names them, and as Keras 3 does in an object-based checkpoint
    - {kernel: &dense {from: weight, as: out in -> in out}, bias: bias}
    - {weights: *dense, biases: bias}
    - {_kernel: *dense, bias: bias}
  transposed_linear: {kernel: weight, bias: bias}
  embedding: [{embeddings: weight}, {_embeddings: weight}]
  conv1d: &conv1
    - {kernel: &taps {from: weight, as: a b k -> k b a}, bias: bias}
    - {_kernel: *taps, bias: bias}
  conv2d: &conv2
    - {kernel: &filters {from: weight, as: a b h w -> h w b a}, bias: bias}
    - {weights: *filters, biases: bias}
    - {_kernel: *filters, bias: bias}
  conv3d: &conv3
    - {kernel: &cubes {from: weight, as: a b d h w -> d h w b a}, bias: bias}
    - {_kernel: *cubes, bias: bias}
  conv_transpose1d: *conv1
  conv_transpose2d: *conv2
  conv_transpose3d: *conv3
  depthwise_conv1d:
    - depthwise_kernel: &depthwise1 {from: weight, as: (c multiplier) 1 k -> k c multiplier}
      bias: bias
    - {kernel: *depthwise1, bias: bias}  # Keras 3
  depthwise_conv2d:
    - depthwise_kernel: &depthwise2 {from: weight, as: (c multiplier) 1 h w -> h w c multiplier}
      bias: bias
    - {kernel: *depthwise2, bias: bias}  # Keras 3
  batch_norm: {gamma: weight, beta: bias, moving_mean: mean, moving_variance: variance}
  layer_norm: &norm {gamma: weight, beta: bias}
  group_norm: *norm
  instance_norm: *norm
  rms_norm: {scale: weight}
  prelu:  # one slope a channel: shared_axes=[1, 2] on images
    - alpha: {from: weight, as: c -> 1 1 c}
    - alpha: {from: weight, as: c -> 1 c}
    - alpha: weight
  attention:
    query/kernel: {from: query.weight, as: (heads d) in -> in heads d}
    query/bias: {from: query.bias, as: (heads d) -> heads d}
    key/kernel: {from: key.weight, as: (heads d) in -> in heads d}
    key/bias: {from: key.bias, as: (heads d) -> heads d}
    value/kernel: {from: value.weight, as: (heads d) in -> in heads d}
    value/bias: {from: value.bias, as: (heads d) -> heads d}
    attention_output/kernel: {from: output.weight, as: out (heads d) -> heads d out}
    attention_output/bias: output.bias
  # Each level of a stack is a layer of its own. LSTM and RNN have one bias, the sum of torch's
  # two. GRU (reset_after=True) has both, and its gates are z r n.
  lstm:
    - "{_n}/lstm_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/lstm_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/lstm_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{_n}/forward_lstm/lstm_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/forward_lstm/lstm_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/forward_lstm/lstm_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
      "{_n}/backward_lstm/lstm_cell/kernel":
        {from: "{n}.backward.input_weight", as: g in -> in g}
      "{_n}/backward_lstm/lstm_cell/recurrent_kernel":
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{_n}/backward_lstm/lstm_cell/bias":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
  gru:
    - "{_n}/gru_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/gru_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/gru_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
    - "{_n}/forward_gru/gru_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/forward_gru/gru_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/forward_gru/gru_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
      "{_n}/backward_gru/gru_cell/kernel":
        {from: "{n}.backward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_gru/gru_cell/recurrent_kernel":
        {from: "{n}.backward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_gru/gru_cell/bias":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
  rnn:
    - "{_n}/simple_rnn_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/simple_rnn_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/simple_rnn_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{_n}/forward_simple_rnn/simple_rnn_cell/kernel":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/forward_simple_rnn/simple_rnn_cell/recurrent_kernel":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/forward_simple_rnn/simple_rnn_cell/bias":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
      "{_n}/backward_simple_rnn/simple_rnn_cell/kernel":
        {from: "{n}.backward.input_weight", as: g in -> in g}
      "{_n}/backward_simple_rnn/simple_rnn_cell/recurrent_kernel":
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{_n}/backward_simple_rnn/simple_rnn_cell/bias":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
  parameter: {"": weight}
