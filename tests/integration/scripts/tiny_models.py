"""Small transformers models, random in every parameter, for the scripts that write files."""

import torch
import transformers
from safetensors.torch import save_file

SIZES = {"vocab_size": 40, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1,
         "num_attention_heads": 4, "num_key_value_heads": 2}  # fmt: skip


def randomised(model, seed=0):
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            values = torch.randn(parameter.shape, generator=generator)
            parameter.copy_(values * 0.1 if values.ndim > 1 else 1 + values * 0.3)
    return model.eval()


def language_model(model_type="llama", seed=0, **settings):
    config = transformers.AutoConfig.for_model(model_type, **{**SIZES, **settings})
    return randomised(transformers.AutoModelForCausalLM.from_config(config), seed)


def gpt2(**settings):
    sizes = {"vocab_size": 40, "n_embd": 64, "n_layer": 1, "n_head": 4, "n_positions": 16}
    config = transformers.GPT2Config(**{**sizes, **settings}, bos_token_id=0, eos_token_id=0)
    return randomised(transformers.GPT2LMHeadModel(config))


def save_tensors(tensors, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    copies = {name: tensor.detach().clone().contiguous() for name, tensor in tensors.items()}
    save_file(copies, path, {"format": "pt"})
