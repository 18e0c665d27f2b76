# transformers' names and shapes.
version: 1
extends: transformers
convention: oneflow
setup: oneflow.mock_torch:enable
model: pytorch_pretrained_bert.modeling_gpt2:{class}
config_class: null
config: {n_ctx: =positions}
arguments:
  config: {call: "pytorch_pretrained_bert.modeling_gpt2:GPT2Config.from_dict", arguments: {json_object: =config}}
feeds: {attention_mask: false}
may_lack: ["*.attn.bias"]
load_names: {lm_head.weight: lm_head.decoder.weight}
heads:  # that library has no task heads
  classification: {model: null}
  token_tagging: {model: null}
  question_answering: {model: null}
options: {activation_function: null, scale_attn_weights: null, scale_attn_by_inverse_layer_idx: null}
