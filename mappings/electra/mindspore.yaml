# transformers' names, with MindSpore's own layers.
version: 1
extends: transformers
convention: mindspore
model: mindone.transformers:{class}
respell: null
default_for: [mindspore]
load_names: {embedding_table: weight, gamma: weight, beta: bias}  # see mindone.yaml
