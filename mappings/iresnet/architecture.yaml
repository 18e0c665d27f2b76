version: 1
about: insightface's ArcFace backbone
modules:
  stem.conv: {kind: conv2d, bias: false}
  stem.norm: batch_norm
  stem.activation: {kind: prelu, optional: true}
  stage.{s}.block.{b}.input_norm: batch_norm
  stage.{s}.block.{b}.first: {kind: conv2d, bias: false}
  stage.{s}.block.{b}.first_norm: batch_norm
  stage.{s}.block.{b}.activation: {kind: prelu, optional: true}
  stage.{s}.block.{b}.second: {kind: conv2d, bias: false}
  stage.{s}.block.{b}.second_norm: batch_norm
  stage.{s}.block.{b}.shortcut.conv: {kind: conv2d, bias: false, optional: true}
  stage.{s}.block.{b}.shortcut.norm: {kind: batch_norm, optional: true}
  norm: batch_norm
  embedding: {kind: linear, shape: [features, _]}
  embedding_norm: batch_norm
formulas:
  prelu: has('stem.activation')
  depths: "[count('stage.0.block'), count('stage.1.block'), count('stage.2.block'), count('stage.3.block')]"
inputs: {kind: image, feeds: [pixel_values], shape: [3, 112, 112]}
ragged: [b]
