version: 1
extends: llama
about: Phi-3 and Phi-4
model_types: [phi3]
typical: "False"  # where its projections are stored apart, only a config tells it from Llama
formulas: {family: "'phi3'"}
trial: {epsilon: 1.0e-5}
options:
  rope_positions:
    keys: [original_max_position_embeddings, rope_scaling.original_max_position_embeddings,
           rope_parameters.original_max_position_embeddings]
    matters_if: rope_type != 'default'
  rope_short_factors: {keys: [rope_scaling.short_factor, rope_parameters.short_factor], matters_if: &scaled rope_type != 'default'}
  rope_long_factors: {keys: [rope_scaling.long_factor, rope_parameters.long_factor], matters_if: *scaled}
harmless: [auto_map, lm_head_bias]
