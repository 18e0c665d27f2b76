# PaddleClas keeps timm's names.
version: 1
extends: timm
convention: paddle
model: paddleclas.ppcls.arch.backbone.model_zoo.vision_transformer:VisionTransformer
arguments: {num_classes: null, class_num: =labels, qkv_bias: true, norm_layer: nn.LayerNorm, epsilon: =epsilon}
