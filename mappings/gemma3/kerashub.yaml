version: 1
extends: gemma2/kerashub
words: {Family: Gemma3, family: gemma3}
optional_arguments:
  image_size: =None
  vision_encoder: =None
  intermediate_dim: =inner
  global_rope_scaling_factor: =rope_factor if rope_type == 'linear' else 1.0
reads_arguments:
  rope_scaling.rope_type: "'linear' if global_rope_scaling_factor != 1 else None"
  rope_scaling.factor: global_rope_scaling_factor if global_rope_scaling_factor != 1 else None
usual_arguments: {use_query_key_norm: true, local_rope_scaling_factor: 1.0, use_bidirectional_attention: false,
                  is_embedding_model: false}
options:
  attn_logit_softcapping: null
  rope_type: {only: [default, linear]}
  rope_factor: any
modules:
  block.{i}.query_norm: layers/gemma3_decoder_block{_i}/attention/query_norm
  block.{i}.key_norm: layers/gemma3_decoder_block{_i}/attention/key_norm
heads:
  causal_lm:
    arguments: {preprocessor: =None}
    auto_class: Backbone  # its CausalLM wants an image converter in every preset
