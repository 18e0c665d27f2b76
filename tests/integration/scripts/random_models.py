"""Imports torch's libraries, and gives every parameter and buffer of a model a random value."""

import timm  # noqa: F401
import torch
import transformers  # noqa: F401
from torchvision import models  # noqa: F401

torch.manual_seed(0)
HEADS = {
    "base": "Model",
    "masked_lm": "ForMaskedLM",
    "pretraining": "ForPreTraining",
    "classification": "ForSequenceClassification",
    "token_tagging": "ForTokenClassification",
    "question_answering": "ForQuestionAnswering",
}


def randomised(model):
    for name, tensor in model.state_dict().items():
        is_sinusoidal = "RoFormer" in type(model).__name__ and "embed_positions" in name
        if not tensor.is_floating_point() or is_sinusoidal:
            continue
        if tensor.dim() > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.6, 1.2)
        else:
            tensor.normal_(0, 0.2)
    return model
