# Flax's NNX. Its layers are Linen's, but its recurrent cells keep all their gates together.
version: 1
extends: flax
family: flax
imports: ["flax:nnx", "flax.nnx:"]
kinds:
  lstm:  # nnx.RNN over an OptimizedLSTMCell, which has one bias, the sum of torch's two
    cell.dense_i.kernel: {from: 0.forward.input_weight, as: g in -> in g}
    cell.dense_h.kernel: {from: 0.forward.hidden_weight, as: g in -> in g}
    cell.dense_h.bias: {from: [0.forward.input_bias, 0.forward.hidden_bias], sum: true}
  rnn:  # over a SimpleCell
    cell.dense_i.kernel: {from: 0.forward.input_weight, as: g in -> in g}
    cell.dense_h.kernel: {from: 0.forward.hidden_weight, as: g in -> in g}
    cell.dense_i.bias: {from: [0.forward.input_bias, 0.forward.hidden_bias], sum: true}
