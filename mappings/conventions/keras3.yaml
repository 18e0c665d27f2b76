# A .weights.h5 or .keras file: a layer is its class and a count, and a weight is its position.
version: 1
imports: [keras, keras_hub, tensorflow]
title: Keras
loaded_from: .weights.h5  # only Keras knows which position is which variable
framework: tensorflow
table: keras
separator: /
level_separator: .
channels_last: true
classes:  # the second is for both directions
  linear: [dense]
  transposed_linear: [dense]
  embedding: [embedding]
  conv1d: [conv1d]
  conv2d: [conv2d]
  conv3d: [conv3d]
  conv_transpose1d: [conv1d_transpose]
  conv_transpose2d: [conv2d_transpose]
  conv_transpose3d: [conv3d_transpose]
  depthwise_conv1d: [depthwise_conv1d]
  depthwise_conv2d: [depthwise_conv2d]
  batch_norm: [batch_normalization]
  layer_norm: [layer_normalization]
  group_norm: [group_normalization]
  instance_norm: [group_normalization]
  rms_norm: [rms_normalization]
  prelu: [p_re_lu]
  attention: [multi_head_attention]
  lstm: [lstm, bidirectional]
  gru: [gru, bidirectional]
  rnn: [simple_rnn, bidirectional]
kinds:
  linear: {vars/0: {from: weight, as: out in -> in out}, vars/1: bias}
  transposed_linear: {vars/0: weight, vars/1: bias}
  embedding: {vars/0: weight}
  conv1d: &conv1 {vars/0: {from: weight, as: a b k -> k b a}, vars/1: bias}
  conv2d: &conv2 {vars/0: {from: weight, as: a b h w -> h w b a}, vars/1: bias}
  conv3d: &conv3 {vars/0: {from: weight, as: a b d h w -> d h w b a}, vars/1: bias}
  conv_transpose1d: *conv1
  conv_transpose2d: *conv2
  conv_transpose3d: *conv3
  depthwise_conv1d:
    vars/0: {from: weight, as: (c multiplier) 1 k -> k c multiplier}
    vars/1: bias
  depthwise_conv2d:
    vars/0: {from: weight, as: (c multiplier) 1 h w -> h w c multiplier}
    vars/1: bias
  batch_norm: {vars/0: weight, vars/1: bias, vars/2: mean, vars/3: variance}
  layer_norm: &norm {vars/0: weight, vars/1: bias}
  group_norm: *norm
  instance_norm: *norm
  rms_norm: {vars/0: weight}
  prelu:  # one slope a channel: shared_axes=[1, 2] on images
    - vars/0: {from: weight, as: c -> 1 1 c}
    - vars/0: {from: weight, as: c -> 1 c}
    - vars/0: weight
  attention:
    query_dense/vars/0: {from: query.weight, as: (heads d) in -> in heads d}
    query_dense/vars/1: {from: query.bias, as: (heads d) -> heads d}
    key_dense/vars/0: {from: key.weight, as: (heads d) in -> in heads d}
    key_dense/vars/1: {from: key.bias, as: (heads d) -> heads d}
    value_dense/vars/0: {from: value.weight, as: (heads d) in -> in heads d}
    value_dense/vars/1: {from: value.bias, as: (heads d) -> heads d}
    output_dense/vars/0: {from: output.weight, as: out (heads d) -> heads d out}
    output_dense/vars/1: output.bias
  # Each level of a stack is a layer of its own. LSTM and RNN have one bias, the sum of torch's
  # two. GRU (reset_after=True) has both, and its gates are z r n.
  lstm:
    - "{_n}/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{_n}/forward_layer/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/forward_layer/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/forward_layer/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
      "{_n}/backward_layer/cell/vars/0":
        {from: "{n}.backward.input_weight", as: g in -> in g}
      "{_n}/backward_layer/cell/vars/1":
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{_n}/backward_layer/cell/vars/2":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
  gru:
    - "{_n}/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
    - "{_n}/forward_layer/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/forward_layer/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/forward_layer/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
      "{_n}/backward_layer/cell/vars/0":
        {from: "{n}.backward.input_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_layer/cell/vars/1":
        {from: "{n}.backward.hidden_weight", as: g in -> in g, gates: [1, 0, 2]}
      "{_n}/backward_layer/cell/vars/2":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], gates: [1, 0, 2], as: (2 g) -> 2 g}
  rnn:
    - "{_n}/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
    - "{_n}/forward_layer/cell/vars/0":
        {from: "{n}.forward.input_weight", as: g in -> in g}
      "{_n}/forward_layer/cell/vars/1":
        {from: "{n}.forward.hidden_weight", as: g in -> in g}
      "{_n}/forward_layer/cell/vars/2":
        {from: ["{n}.forward.input_bias", "{n}.forward.hidden_bias"], sum: true}
      "{_n}/backward_layer/cell/vars/0":
        {from: "{n}.backward.input_weight", as: g in -> in g}
      "{_n}/backward_layer/cell/vars/1":
        {from: "{n}.backward.hidden_weight", as: g in -> in g}
      "{_n}/backward_layer/cell/vars/2":
        {from: ["{n}.backward.input_bias", "{n}.backward.hidden_bias"], sum: true}
  parameter: {"": weight}
