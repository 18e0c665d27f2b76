version: 1
about: Wav2Vec2, for features and for CTC
model_types: [wav2vec2]
has_relatives: true
modules:
  mask_token: {kind: parameter, shape: [hidden], optional: true}
  conv.{k}: {kind: conv1d, bias: optional}
  conv.{k}.norm: {kind: layer_norm, optional: true}
  projection_norm: layer_norm
  projection: {kind: linear, shape: [hidden, features]}
  # A grouped convolution with weight norm, whose parts every library stores.
  position.magnitude: {kind: parameter, shape: [1, 1, kernel]}
  position.direction: {kind: parameter, shape: [hidden, group_width, kernel]}
  position.offset: {kind: parameter, shape: [hidden]}
  norm: {kind: layer_norm, shape: [hidden]}
  block.{i}: {use: [attention, mlp]}
head_modules:
  lm_head: {kind: linear, shape: [letters, hidden]}
heads:
  base: {unused: [mask_token]}
  ctc: {needs: [lm_head], unused: [mask_token]}
config: {model_type: wav2vec2}
config_keys:
  vocab_size: letters
  hidden_size: hidden
  intermediate_size: inner
  num_hidden_layers: layers
  num_attention_heads: heads
  num_conv_pos_embeddings: kernel
  num_conv_pos_embedding_groups: groups
  conv_bias: conv_bias
  feat_extract_norm: conv_norm
formulas:
  layers: count('block')
  groups: hidden // group_width
  conv_bias: has('conv.0.bias')
  conv_norm: "'layer' if has('conv.1.norm') else 'group'"
required: [heads]
trial: {heads: hidden // 64 if hidden % 64 == 0 else 1}
inputs: {kind: array, feeds: [input_values], shape: [4000]}
options:
  hidden_act: gelu
  feat_extract_activation: gelu
  layer_norm_eps: 1.0e-5
  do_stable_layer_norm: false
  conv_dim: {usual: [512, 512, 512, 512, 512, 512, 512]}
  conv_kernel: {usual: [10, 3, 3, 3, 3, 2, 2]}
  conv_stride: {usual: [5, 2, 2, 2, 2, 2, 2]}
  add_adapter: false
# These are for training, or for other heads.
harmless: [apply_spec_augment, mask_time_prob, mask_time_length, mask_time_min_masks, mask_feature_prob,
           mask_feature_length, mask_feature_min_masks, ctc_loss_reduction, ctc_zero_infinity, codevector_dim,
           proj_codevector_dim, num_codevector_groups, num_codevectors_per_group, num_negatives,
           contrastive_logits_temperature, diversity_loss_weight, num_feat_extract_layers, adapter_kernel_size,
           adapter_stride, num_adapter_layers, output_hidden_size, classifier_proj_size, use_weighted_layer_sum,
           tdnn_dilation, tdnn_dim, tdnn_kernel, xvector_output_dim, layerdrop]
