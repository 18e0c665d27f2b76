version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [gelu, layer_norm]
heads:
  generation:
    class: WhisperForConditionalGeneration
    auto_class: false
    agreement: [its `generate` does not run. Call the model for each token.]
