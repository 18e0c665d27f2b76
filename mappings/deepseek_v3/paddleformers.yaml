version: 1
extends: transformers
convention: paddle
default_for: [paddle]
model: paddleformers.transformers:{class}
config_class: paddleformers.transformers:DeepseekV3Config
converts_on_load: false
config: {scoring_func: sigmoid, topk_method: noaux_tc, num_nextn_predict_layers: 0}
options: {rope_type: {only: [yarn]}, rope_interleave: null}
no_parity_when:
  epsilon > 1e-5: its latent norms take the config's epsilon, where transformers' always have 1e-6
modules:
  lm_head: {name: lm_head, as: {weight: out in -> out in}}  # not transposed, to share the embedding
heads:
  causal_lm:
    class: DeepseekV3ForCausalLM
    loader_lines:
      - "model.prepare_inputs_for_generation = lambda ids, attention_mask, **_: dict(input_ids=ids, attention_mask=attention_mask, use_cache=False)  # its cache crashes"
