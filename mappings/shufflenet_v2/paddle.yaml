# paddle.vision
version: 1
convention: paddle
model: paddle.vision.models:ShuffleNetV2
arguments:
  scale: =0.5 if width == 48 else 1.0 if width == 116 else 1.5 if width == 176 else 2.0
  num_classes: =labels
feeds: {pixel_values: 0}
no_parity_when:
  width == 244: its widest model has 224 channels where torchvision's has 244
modules:
  stem: {use: numbered_conv, at: _conv1.}
  stage.{s}.shortcut.depthwise: {use: numbered_conv, at: "{s+2}_1._conv_dw_1."}
  stage.{s}.shortcut.project: {use: numbered_conv, at: "{s+2}_1._conv_linear_1."}
  stage.{s}.first.expand: {use: numbered_conv, at: "{s+2}_1._conv_pw_2."}
  stage.{s}.first.depthwise: {use: numbered_conv, at: "{s+2}_1._conv_dw_2."}
  stage.{s}.first.project: {use: numbered_conv, at: "{s+2}_1._conv_linear_2."}
  stage.{s}.block.{b}.expand: {use: numbered_conv, at: "{s+2}_{b+2}._conv_pw."}
  stage.{s}.block.{b}.depthwise: {use: numbered_conv, at: "{s+2}_{b+2}._conv_dw."}
  stage.{s}.block.{b}.project: {use: numbered_conv, at: "{s+2}_{b+2}._conv_linear."}
  last: {use: numbered_conv, at: _last_conv.}
  classifier: _fc
