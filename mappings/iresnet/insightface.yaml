# insightface's package leaves out this model, so `verify` runs flowvision's port of it. The port
# has the same names and shapes, but ReLU where insightface has PReLU.
version: 1
convention: torch
default_for: [torch]
runs_in: oneflow
model: flowvision.models.face_recognition.ir_resnet:IResNet
arguments:
  block: "@flowvision.models.face_recognition.ir_resnet:IBasicBlock"
  layers: =depths
  num_features: =features
feeds: {pixel_values: 0}
wrappers: [backbone., backbone.module.]
ignore:  # what a training save holds beside `backbone.`; the backbone's own fc is matched first
  fc.*: &classifier the classifier over the training identities
  fc7*: *classifier
  head.*: *classifier
  classifier.*: *classifier
  "*partial_fc.*": *classifier
modules:
  stem.conv: conv1
  stem.norm: bn1
  stem.activation: prelu
  stage.{s}.block.{b}.input_norm: layer{s+1}.{b}.bn1
  stage.{s}.block.{b}.first: layer{s+1}.{b}.conv1
  stage.{s}.block.{b}.first_norm: layer{s+1}.{b}.bn2
  stage.{s}.block.{b}.activation: layer{s+1}.{b}.prelu
  stage.{s}.block.{b}.second: layer{s+1}.{b}.conv2
  stage.{s}.block.{b}.second_norm: layer{s+1}.{b}.bn3
  stage.{s}.block.{b}.shortcut.conv: layer{s+1}.{b}.downsample.0
  stage.{s}.block.{b}.shortcut.norm: layer{s+1}.{b}.downsample.1
  norm: bn2
  embedding: fc
  embedding_norm: features
variants:
  prelu:
    false:
      modules: {stem.activation: null, "stage.{s}.block.{b}.activation": null}
    true: {model: null}
