version: 1
extends: torchvision
convention: mindspore
model: mindcv.models.resnet:ResNet
arguments:
  block: "='@mindcv.models.resnet:Bottleneck' if bottleneck else '@mindcv.models.resnet:BasicBlock'"
  base_width: =group_width
  width_per_group: null
attributes:
  max_pool: {call: "mindspore.nn:MaxPool2d", arguments: {kernel_size: 3, stride: 2, pad_mode: pad, padding: 1}}
agreement:
  - its pooling pads on one side only; set model.max_pool = nn.MaxPool2d(3, 2, pad_mode="pad", padding=1).
modules:
  stage.{s}.block.{b}.shortcut.conv: layer{s+1}.{b}.down_sample.0
  stage.{s}.block.{b}.shortcut.norm: layer{s+1}.{b}.down_sample.1
  classifier: classifier
