version: 1
out: ../out/zoo
defaults:
  level: weights
items:
  - source: shapes.pt
    to: [paddle, mindspore]
  - source: shapes.pt
    destination: half/shapes.safetensors
    dtype: float16
