# A .h5 file: as TensorFlow, but a layer's name is one level, so its path keeps its dots.
version: 1
imports: [tf_keras, "transformers:TF"]
extends: tensorflow
family: tensorflow
framework: tensorflow
level_separator: .
kinds: {}
