# transformers' names, with MindSpore's own layers.
version: 1
extends: transformers
convention: mindspore
model: mindone.transformers:{class}
respell: null
