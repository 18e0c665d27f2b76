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
  attention:  # then as an object-based checkpoint names it, in Keras 2 and in Keras 3
    - query/kernel: &query {from: query.weight, as: (heads d) in -> in heads d}
      query/bias: &query_bias {from: query.bias, as: (heads d) -> heads d}
      key/kernel: &key {from: key.weight, as: (heads d) in -> in heads d}
      key/bias: &key_bias {from: key.bias, as: (heads d) -> heads d}
      value/kernel: &value {from: value.weight, as: (heads d) in -> in heads d}
      value/bias: &value_bias {from: value.bias, as: (heads d) -> heads d}
      attention_output/kernel: &output {from: output.weight, as: out (heads d) -> heads d out}
      attention_output/bias: output.bias
    - {_query_dense/kernel: *query, _query_dense/bias: *query_bias, _key_dense/kernel: *key, _key_dense/bias: *key_bias,
       _value_dense/kernel: *value, _value_dense/bias: *value_bias, _output_dense/kernel: *output, _output_dense/bias: output.bias}
    - {_query_dense/_kernel: *query, _query_dense/bias: *query_bias, _key_dense/_kernel: *key, _key_dense/bias: *key_bias,
       _value_dense/_kernel: *value, _value_dense/bias: *value_bias, _output_dense/_kernel: *output, _output_dense/bias: output.bias}
  # Each level of a stack is a layer of its own. LSTM and RNN have one bias, the sum of torch's
  # two. GRU (reset_after=True) has both, and its gates are z r n. After the usual two forms come
  # those of an object-based checkpoint, and then those of Keras before it had cells.
  lstm:
    - "{_n}/lstm_cell/kernel": &forward_input
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/lstm_cell/recurrent_kernel": &forward_hidden
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/lstm_cell/bias": &forward_bias
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{_n}/forward_lstm/lstm_cell/kernel": *forward_input
      "{_n}/forward_lstm/lstm_cell/recurrent_kernel": *forward_hidden
      "{_n}/forward_lstm/lstm_cell/bias": *forward_bias
      "{_n}/backward_lstm/lstm_cell/kernel": &backward_input
        {from: "{n}.backward.input_weight", as: g in -> in g}
      "{_n}/backward_lstm/lstm_cell/recurrent_kernel": &backward_hidden
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{_n}/backward_lstm/lstm_cell/bias": &backward_bias
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
    - "{_n}/cell/kernel": *forward_input
      "{_n}/cell/recurrent_kernel": *forward_hidden
      "{_n}/cell/bias": *forward_bias
    - "{_n}/forward_layer/cell/kernel": *forward_input
      "{_n}/forward_layer/cell/recurrent_kernel": *forward_hidden
      "{_n}/forward_layer/cell/bias": *forward_bias
      "{_n}/backward_layer/cell/kernel": *backward_input
      "{_n}/backward_layer/cell/recurrent_kernel": *backward_hidden
      "{_n}/backward_layer/cell/bias": *backward_bias
    - "{_n}/kernel": *forward_input
      "{_n}/recurrent_kernel": *forward_hidden
      "{_n}/bias": *forward_bias
    - "{_n}/forward_lstm/kernel": *forward_input
      "{_n}/forward_lstm/recurrent_kernel": *forward_hidden
      "{_n}/forward_lstm/bias": *forward_bias
      "{_n}/backward_lstm/kernel": *backward_input
      "{_n}/backward_lstm/recurrent_kernel": *backward_hidden
      "{_n}/backward_lstm/bias": *backward_bias
  gru:
    - "{_n}/gru_cell/kernel": &gru_forward_input
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/gru_cell/recurrent_kernel": &gru_forward_hidden
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/gru_cell/bias": &gru_forward_bias
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
    - "{_n}/forward_gru/gru_cell/kernel": *gru_forward_input
      "{_n}/forward_gru/gru_cell/recurrent_kernel": *gru_forward_hidden
      "{_n}/forward_gru/gru_cell/bias": *gru_forward_bias
      "{_n}/backward_gru/gru_cell/kernel": &gru_backward_input
        {from: "{n}.backward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_gru/gru_cell/recurrent_kernel": &gru_backward_hidden
        {from: "{n}.backward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_gru/gru_cell/bias": &gru_backward_bias
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
    - "{_n}/cell/kernel": *gru_forward_input
      "{_n}/cell/recurrent_kernel": *gru_forward_hidden
      "{_n}/cell/bias": *gru_forward_bias
    - "{_n}/forward_layer/cell/kernel": *gru_forward_input
      "{_n}/forward_layer/cell/recurrent_kernel": *gru_forward_hidden
      "{_n}/forward_layer/cell/bias": *gru_forward_bias
      "{_n}/backward_layer/cell/kernel": *gru_backward_input
      "{_n}/backward_layer/cell/recurrent_kernel": *gru_backward_hidden
      "{_n}/backward_layer/cell/bias": *gru_backward_bias
    - "{_n}/kernel": *gru_forward_input
      "{_n}/recurrent_kernel": *gru_forward_hidden
      "{_n}/bias": *gru_forward_bias
    - "{_n}/forward_gru/kernel": *gru_forward_input
      "{_n}/forward_gru/recurrent_kernel": *gru_forward_hidden
      "{_n}/forward_gru/bias": *gru_forward_bias
      "{_n}/backward_gru/kernel": *gru_backward_input
      "{_n}/backward_gru/recurrent_kernel": *gru_backward_hidden
      "{_n}/backward_gru/bias": *gru_backward_bias
  rnn:
    - "{_n}/simple_rnn_cell/kernel": *forward_input
      "{_n}/simple_rnn_cell/recurrent_kernel": *forward_hidden
      "{_n}/simple_rnn_cell/bias": *forward_bias
    - "{_n}/forward_simple_rnn/simple_rnn_cell/kernel": *forward_input
      "{_n}/forward_simple_rnn/simple_rnn_cell/recurrent_kernel": *forward_hidden
      "{_n}/forward_simple_rnn/simple_rnn_cell/bias": *forward_bias
      "{_n}/backward_simple_rnn/simple_rnn_cell/kernel": *backward_input
      "{_n}/backward_simple_rnn/simple_rnn_cell/recurrent_kernel": *backward_hidden
      "{_n}/backward_simple_rnn/simple_rnn_cell/bias": *backward_bias
    - "{_n}/cell/kernel": *forward_input
      "{_n}/cell/recurrent_kernel": *forward_hidden
      "{_n}/cell/bias": *forward_bias
    - "{_n}/forward_layer/cell/kernel": *forward_input
      "{_n}/forward_layer/cell/recurrent_kernel": *forward_hidden
      "{_n}/forward_layer/cell/bias": *forward_bias
      "{_n}/backward_layer/cell/kernel": *backward_input
      "{_n}/backward_layer/cell/recurrent_kernel": *backward_hidden
      "{_n}/backward_layer/cell/bias": *backward_bias
    - "{_n}/kernel": *forward_input
      "{_n}/recurrent_kernel": *forward_hidden
      "{_n}/bias": *forward_bias
    - "{_n}/forward_simple_rnn/kernel": *forward_input
      "{_n}/forward_simple_rnn/recurrent_kernel": *forward_hidden
      "{_n}/forward_simple_rnn/bias": *forward_bias
      "{_n}/backward_simple_rnn/kernel": *backward_input
      "{_n}/backward_simple_rnn/recurrent_kernel": *backward_hidden
      "{_n}/backward_simple_rnn/bias": *backward_bias
  parameter: {"": weight}
