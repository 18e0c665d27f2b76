# What the words in layers' names mean to `--like`.
version: 1
same:  # each is read as the first
  - [query, q, wq, queries, qproj]
  - [key, k, wk, keys, kproj]
  - [value, v, wv, values, vproj, val]
  - [output, o, wo, out, outputs, oproj, outproj]
  - [input, in, inp, inputs]
  - [attention, attn, att, mha, sa, selfattention, selfattn]
  - [cross, xattn, encdec]
  - [embedding, emb, embed, embeds, embeddings, table, lookup]
  - [word, words, token, tokens, tok, wte, vocab]
  - [position, positions, positional, pos, wpe]
  - [type, types, segment, seg]
  - [encoder, enc]
  - [decoder, dec]
  - [generator, gen]
  - [discriminator, disc, critic]
  - [head, classifier, logits]
  - [mlp, ffn, ff, feedforward]
  - [shortcut, short, skip, downsample]
  - [up, upsample, upconv, deconv, transpose]
  - [depthwise, dw, dwconv]
  - [pointwise, pw, pwconv]
  - [forward, fw, fwd]
  - [backward, bw, bwd, reverse]
  - [mean, mu]
  - [variance, var]
  - [actor, policy, pi]
  - [weight, gamma, scale, kernel, weights]
  - [bias, beta, offset, shift]
  - [linear, fc, dense, lin]
  - [conv, convolution, convs]
  - [norm, bn, ln, gn, normalization, layernorm, batchnorm, rmsnorm, norms]
  - [projection, proj]
  - [layer, layers]
  - [block, blocks, blk]
  - [stage, stages]
phrases:  # a level of these words also means the last
  - [encoder, attention, cross]
ordinals: [first, second, third, fourth, fifth, sixth]
# Either model may use these for any layer, so sharing one says little.
common: [linear, conv, norm, projection, layer, block, stage, net, model, module, self, to, batch,
         sequential, functional, with, operations, d]
containers: [layer, block, stage]  # their numbers count different things in different models
qualifiers: [pre, post, before, after]  # post_attention is not attention
# What the last telling word of its name makes of a square matrix with no bias.
kinds:
  embedding: [embedding, word, position, type]
  linear: [linear, projection, query, key, value, output, head, gate, mlp, up, down]
# Linear layers that hold several, by the letters of their last level.
fused:
  qkv|querykeyvalue|cattn|inproj: [query, key, value]
  kqv: [key, query, value]
  qvk: [query, value, key]
  kvq: [key, value, query]
  kv|keyvalue: [key, value]
  gateup: [gate, up]
# Names under which well-known libraries interleave the parts by head, by convention.
by_head: {any: 'query_key_value$', paddle: 'self_attn\.qkv_proj$'}
# Tensors that a model computes when it is built, and that only some libraries save.
buffers: '(^|[._/])(inv_freq|freqs(_cis|_cos|_sin)?|(cos|sin)_cached|mask|masked_bias|tril|pe)$'
# A batch norm's running statistics. Each rank of a data-parallel run has its own.
statistics: '(^|[./])(running_mean|running_var|num_batches_tracked|_mean|_variance|moving_mean|moving_variance)$'
# Tensors that change another weight: an adapter's, and scales. Leaving one out is never advised.
modifiers: '(^|[._/])(lora|ia3|dora)([._/]|$)|(weight|input|layer|output)_scale|scale_inv|[._/]scales$'
# For each scheme, a tensor that only its quantised layers have, below that layer.
quantised:
  GPTQ or AWQ: 'qweight|qzeros'
  bitsandbytes: 'weight\.(absmax|quant_map|quant_state\..*)|SCB|weight_format'
  compressed-tensors: 'weight_packed'
  quanto or torchao: 'weight\._data(\..*)?|_weight_(qdata|scale)'
  HQQ: 'W_q'
  EXL2: 'q_weight'
  PaddleNLP: 'quant_weight'
  torch: '_packed_params\..*'
  MXFP4: '(gate_up_proj|down_proj)_blocks|mlp[12]_weight\.blocks'
# Scales of a quantised model's activations and caches, which no weight depends on.
activation_scales: '(^|[._])((input|output|activation)(_global)?_(scale(_ub)?|zero_point)|scale_input)$|\.(q|k|v|kv)_(scale|zero_point)$'
# The layers of transformers' class Conv1D, which computes x @ W.
transposed_linear:
  model_types: [gpt2, openai-gpt, imagegpt, decision_transformer, gpt-sw3]
  weights: '(c_attn|q_attn|c_proj|c_fc)\.weight$'
# Model types that scale the input of their output layer only while that layer is tied.
scaled_when_tied: [t5, longt5, switch_transformers, udop, umt5, pop2piano]
# Words that show a tensor to be a recurrent layer's, in whatever form.
recurrent: '(?i)lstm|gru|rnn|recurrent|(^|[._/])cell([._/]|$)'
# AutoGPTQ gives every layer a bias of zeros. These types have one only where a key of the config says so.
optional_biases:
  model_types: [llama, mistral, mixtral, qwen2, qwen2_moe, qwen3, qwen3_moe, gemma, gemma2, gemma3_text, phi3]
  keys: {'self_attn\.': attention_bias, 'mlp\.|experts\.': mlp_bias}
  always: {qwen2: &qkv '[qkv]_proj', qwen2_moe: *qkv}
# Names of an output layer, which a source may tie to its embedding and leave out.
output_layers: 'head|decoder\.weight|output\.weight'
# Paddle names a parameter after its layer's class. Keras and Flax so name a layer that has no name.
classes:
  linear: [linear]
  embedding: [embedding]
  conv1d: [conv1d, depthwise_conv1d]
  conv2d: [conv2d, depthwise_conv2d]
  conv3d: [conv3d]
  Conv: [conv1d, conv2d, conv3d, depthwise_conv1d, depthwise_conv2d]
  instance_norm1d: [instance_norm]
  instance_norm2d: [instance_norm]
  instance_norm3d: [instance_norm]
  conv1d_transpose: [conv_transpose1d]
  conv2d_transpose: [conv_transpose2d]
  conv3d_transpose: [conv_transpose3d]
# torch notes each module's version in a state dict. Of the norms with no statistics, only one has 2.
versions: {"2": [instance_norm]}
# The embedding that an output layer may share, and the classes that have such a layer.
input_embeddings: '(^|\.)(shared|embed_tokens|wte|word_embeddings?|embed_in|embeddings|tok_embeddings|tokens_embed|token_embeddings?|embed|w)\.weight$'
language_models: 'CausalLM|LMHead|ConditionalGeneration'
# Biases with an entry for each token, and matrices with a row for each label.
token_biases: 'final_logits_bias$|(head|predictions|decoder|projector)\.bias$'
classifiers: '(^|\.)(classifier(\.out_proj|\.\d+)?|classification_head\.out_proj|score)\.weight$'
