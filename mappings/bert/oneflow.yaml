# transformers' names and shapes.
version: 1
extends: transformers
convention: oneflow
setup: oneflow.mock_torch:enable
model: pytorch_pretrained_bert.modeling:{class}
config_class: null
arguments:
  config: {call: "pytorch_pretrained_bert.modeling:BertConfig.from_dict", arguments: {json_object: =config}}
optional_arguments: {num_labels: =labels}
call: {output_all_encoded_layers: false}
may_skip: [cls.predictions.decoder.bias]  # that library lists the bias once
unpaired: [mlm.decoder]  # and adds it after the layer
options:
  hidden_act: {only: [gelu, relu, swish]}
  layer_norm_eps: null
  is_decoder: null
