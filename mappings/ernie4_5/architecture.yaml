version: 1
extends: llama
about: ERNIE 4.5, without experts
model_types: [ernie4_5]
typical: "False"  # only a config tells it from Llama
formulas: {family: "'ernie4_5'"}
trial: {rope_theta: 500000.0, epsilon: 1.0e-5}
harmless: [use_bias]
