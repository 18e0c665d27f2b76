version: 1
convention: torch
model: torchvision.models:mobilenet_v3_{size}
arguments: {num_classes: =labels, width_mult: =scale}
feeds: {pixel_values: 0}
blocks:
  first:
    depthwise: {use: numbered_conv, at: "0."}
    project: {use: numbered_conv, at: "1."}
  first_squeezed:
    depthwise: {use: numbered_conv, at: "0."}
    .: {use: numbered_squeeze, at: "1."}
    project: {use: numbered_conv, at: "2."}
  plain:
    expand: {use: numbered_conv, at: "0."}
    depthwise: {use: numbered_conv, at: "1."}
    project: {use: numbered_conv, at: "2."}
  squeezed:
    .: {use: plain}
    ..: {use: numbered_squeeze, at: "2."}
    project: {use: numbered_conv, at: "3."}
modules:
  stem: {use: numbered_conv, at: features.0.}
  hidden: classifier.0
  classifier: classifier.3
variants:
  size:
    small:
      modules:
        block.0: {use: first_squeezed, at: features.1.block.}
        block.1: {use: plain, at: features.2.block.}
        block.2: {use: plain, at: features.3.block.}
        block.3: {use: squeezed, at: features.4.block.}
        block.4: {use: squeezed, at: features.5.block.}
        block.5: {use: squeezed, at: features.6.block.}
        block.6: {use: squeezed, at: features.7.block.}
        block.7: {use: squeezed, at: features.8.block.}
        block.8: {use: squeezed, at: features.9.block.}
        block.9: {use: squeezed, at: features.10.block.}
        block.10: {use: squeezed, at: features.11.block.}
        last: {use: numbered_conv, at: features.12.}
    large:
      modules:
        block.0: {use: first, at: features.1.block.}
        block.1: {use: plain, at: features.2.block.}
        block.2: {use: plain, at: features.3.block.}
        block.3: {use: squeezed, at: features.4.block.}
        block.4: {use: squeezed, at: features.5.block.}
        block.5: {use: squeezed, at: features.6.block.}
        block.6: {use: plain, at: features.7.block.}
        block.7: {use: plain, at: features.8.block.}
        block.8: {use: plain, at: features.9.block.}
        block.9: {use: plain, at: features.10.block.}
        block.10: {use: squeezed, at: features.11.block.}
        block.11: {use: squeezed, at: features.12.block.}
        block.12: {use: squeezed, at: features.13.block.}
        block.13: {use: squeezed, at: features.14.block.}
        block.14: {use: squeezed, at: features.15.block.}
        last: {use: numbered_conv, at: features.16.}
