"""Saves a small random model of each type as its library does, with what its layers must become.

The expectation comes from the live modules' classes alone. Tensor number k holds values between k
and k + 1, so a value names its module whatever the library does to names and shapes as it saves.
"""

import contextlib
import json
import logging
import re
import sys
import warnings
from math import prod
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from tools.catalogue.libraries import LIBRARIES, on_meta, transformers

warnings.simplefilter("ignore")
logging.disable()
torch.set_num_threads(1)
transformers.utils.logging.disable_progress_bar()
CONVOLUTION = nn.modules.conv._ConvNd
NORMS = (nn.modules.batchnorm._NormBase, nn.LayerNorm, nn.GroupNorm)
MOST_VALUES = 4_000_000
FEW_EXPERTS = {r"(num_local_experts|num_experts|n_routed_experts|moe_num_experts)": 8}
SMALL = {
    r"(hidden_size|d_model|n_embd|dim|embed_dim|embedding_size)": 64,
    r"(\w*intermediate_size|\w*ffn_dim|d_ff|hidden_dim)": 88,
    r"(num_attention_heads|\w+_attention_heads|n_heads?|num_heads)": 4,
    r"num_key_value_heads": 2,
    r"head_dim": 16,
    "vocab_size": 300,
    **FEW_EXPERTS,
}


def shrink_config(config, sizes):
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PreTrainedConfig):
            shrink_config(value, sizes)
        for pattern, size in sizes.items():
            if type(value) is int and value > size and re.fullmatch(pattern, key):
                setattr(config, key, size)
        is_token = "vocab_size" in sizes and re.search("token_id$|^pad_index", key)
        if is_token and type(value) is int and value >= 300:
            setattr(config, key, 1)


def smaller(model, sizes):
    """None if its config does not take these sizes."""
    with contextlib.suppress(Exception):
        shrink_config(config := type(model.config).from_dict(model.config.to_dict()), sizes)
        config.validate()
        return on_meta(lambda: type(model)(config))
    return None


def built(library, model_type):
    """The first class with a head that builds, or the trunk. None if no default config builds."""
    builders = LIBRARIES[library].builders(model_type)
    usual = "CausalLM|ConditionalGeneration|MaskedLM|LMHead|ImageClassification$"
    builders.sort(key=lambda own: not re.search(usual, getattr(own[0], "__name__", "")))
    for _, build in builders:
        with contextlib.suppress(Exception):
            model = on_meta(build)
            if library == "transformers":
                model = smaller(model, SMALL) or smaller(model, FEW_EXPERTS) or model
                model.tie_weights()
            return model
    return None


def small_sizes(model):
    """Distinct sizes stay distinct. Those whose ratios say something stay as they are."""
    tensors = list(model.state_dict().values())
    if sum(tensor.numel() for tensor in tensors) <= MOST_VALUES:
        return {}
    needed, kept, width = set(), set(), 0
    for module in model.modules():
        if isinstance(module, (nn.MultiheadAttention, nn.RNNBase)):
            needed.update(size for tensor in module.parameters() for size in tensor.shape)
        elif isinstance(module, nn.Linear):
            if 1 < width < module.in_features and module.in_features % width == 0:
                kept.update((width, module.in_features))
            width = 0
        elif isinstance(module, CONVOLUTION):
            width = module.out_channels
    if sum(prod(size for size in own.shape if size in kept) for own in tensors) > 10 * MOST_VALUES:
        kept = {size for size in kept if size <= 512}
    kept |= needed
    sizes = sorted({size for tensor in tensors for size in tensor.shape if size > 16} - kept)
    free = (size for size in range(18, 10_000, 2) if size not in kept)
    return dict(zip(sizes, free))


def randomise(model):
    """For each number, returns the modules that hold its tensor: several, where it is tied."""
    sizes, owners, made = small_sizes(model), [None], {}
    shapes = (tensor.shape for tensor in model.state_dict().values())
    if sum(prod(sizes.get(size, size) for size in shape) for shape in shapes) > 50 * MOST_VALUES:
        raise MemoryError("it cannot be made small")
    for path, module in model.named_modules():
        for table in (module._parameters, module._buffers):
            for leaf, old in table.items():
                if old is None:
                    continue
                if id(old) not in made:
                    shape = [sizes.get(size, size) for size in old.shape]
                    if leaf in module._non_persistent_buffers_set:
                        shape = [1]
                    new = torch.zeros(shape, dtype=old.dtype)
                    if old.is_floating_point():
                        new = len(owners) + 0.05 + 0.9 * torch.rand(shape)
                        owners.append([])
                    is_parameter = table is module._parameters
                    made[id(old)] = old, nn.Parameter(new, False) if is_parameter else new
                table[leaf] = new = made[id(old)][1]
                if new.is_floating_point() and new.numel():
                    owners[int(new.flatten()[0])].append((path, module, leaf, new))
    return owners


def of_convolution(module, weight):
    kernel = np.moveaxis(weight, (0, 1), (-1, -2))
    is_depthwise = 1 < module.groups == module.in_channels == module.out_channels
    if is_depthwise and not module.transposed and weight.ndim < 5:
        kernel = kernel.swapaxes(-1, -2)
    return [weight], [kernel]


def of_attention(module, leaf, stored):
    heads, is_bias = module.num_heads, "bias" in leaf
    parts = np.split(stored, 3) if leaf.startswith("in_proj") else [stored]
    paddle = [part.T for part in parts]
    return paddle, [part.reshape(*part.shape[: 1 - is_bias], heads, -1) for part in paddle]


def expected(model, owner, name, stored):
    """The tensors that Paddle's layer must get of a stored one, and those that Keras's must."""
    path, module, leaf, live = owner
    parent = model.get_submodule(path.rpartition(".")[0])
    if "parametrizations" in path:
        layer = model.get_submodule(path.partition(".parametrizations")[0])
        return expected(model, ("", layer, "weight", live), name, layer.weight.detach().numpy())
    if leaf in ("weight_g", "weight_v"):  # the older form of a weight norm
        g, v = module.weight_g.numpy(), module.weight_v.numpy()
        axes = tuple(at for at, size in enumerate(g.shape) if size == 1)
        weight = g * v / np.sqrt(np.square(v, dtype="f8").sum(axes, keepdims=True))
        return expected(
            model, (path, module, "weight", live), f"{path}.weight", weight.astype("f4")
        )
    if isinstance(module, nn.MultiheadAttention) and "proj" in leaf:
        return of_attention(module, leaf, stored)
    if isinstance(parent, nn.MultiheadAttention) and leaf == "weight":
        return [stored.T], [stored.T.reshape(parent.num_heads, -1, len(stored))]
    if isinstance(module, nn.RNNBase):  # Keras sums the biases, and reorders a GRU's gates
        return [stored], [stored.T] if stored.ndim == 2 and module.mode != "GRU" else []
    if isinstance(module, CONVOLUTION) and leaf == "weight":
        return of_convolution(module, stored)
    if isinstance(module, nn.PReLU):
        return [stored], [stored[None, None]]
    is_linear = isinstance(module, nn.Linear) and leaf == "weight"
    if is_linear and stored.ndim == 5:  # it is saved as the convolution that it stands for
        return [stored], [np.moveaxis(stored, (0, 1), (-1, -2))]
    is_expert = live.dim() == 3 and "experts" in path and stored.ndim == 2
    if (is_linear or is_expert) and name.endswith(".weight") and stored.ndim == 2:
        is_turned = is_linear and np.array_equal(stored.T, live) and stored.size > 1
        return ([stored], [stored]) if is_turned else ([stored.T], [stored.T])
    return [stored], [stored]


def leaves_of(module, leaf):
    """What Paddle's layer and Keras's call a tensor, as patterns."""
    statistics = {"running_mean": "mean", "running_var": "variance"}
    if leaf in statistics:
        return f"_{statistics[leaf]}", f"moving_{statistics[leaf]}"
    if isinstance(module, nn.PReLU):
        return "_weight", "alpha"
    if isinstance(module, (nn.Linear, CONVOLUTION)) and leaf == "weight":
        return leaf, "(depthwise_)?kernel" if isinstance(module, CONVOLUTION) else "kernel"
    if isinstance(module, nn.Embedding) and leaf == "weight":
        return leaf, "embeddings"
    if isinstance(module, NORMS) and leaf in ("weight", "bias"):
        is_scale = leaf == "weight" and isinstance(module, nn.modules.instancenorm._InstanceNorm)
        return "scale" if is_scale else leaf, "gamma|scale" if leaf == "weight" else "beta"
    # A class of the library's own may stand for any of Keras's layers, or for none.
    others = {"weight": "|kernel|embeddings|gamma|scale", "bias": "|beta"}
    return re.escape(leaf), re.escape(leaf) + others.get(leaf, "")


def expected_names(model, owner, name, stored):
    """A pattern for each tensor that `expected` gives, with dots between the levels."""
    path, module = owner[:2]
    parent = model.get_submodule(path.rpartition(".")[0])
    if "parametrizations" in path:
        module = model.get_submodule(path.partition(".parametrizations")[0])
    name = re.sub(r"(parametrizations\.weight\.original\d?|weight_[gv])$", "weight", name)
    layer, leaf = name[: name.rfind(".") + 1], name.rpartition(".")[2]
    role = "bias" if "bias" in leaf else "weight"
    in_keras = role.replace("weight", "kernel")
    if isinstance(module, nn.MultiheadAttention) and "proj" in leaf:
        parts = [own for own in ("query", "key", "value") if leaf[0] in ("i", own[0])]
        both = [f"{own[0]}_proj.{role}" for own in parts], [f"{own}.{in_keras}" for own in parts]
    elif isinstance(parent, nn.MultiheadAttention):
        layer = layer.removesuffix("out_proj.")
        both = [f"out_proj.{role}"], [f"attention_output.{in_keras}"]
    elif isinstance(module, nn.RNNBase):
        level = re.search(r"_l(\d+)", leaf)[1]
        way = r"backward_\w+." if "reverse" in leaf else r"(forward_\w+.)?"
        kernel = "recurrent_kernel" if "_hh_" in leaf else "kernel"
        layer, stacked = layer[:-1], "" if level == "0" else f"_{level}"
        both = [f".{leaf}"], [rf"{stacked}.{way}\w+_cell.{kernel}"]
    elif not layer or (stored.ndim == 2 and np.array_equal(stored.T, owner[3]) and stored.size > 1):
        both = [leaf], [f"kernel|{leaf}"]  # its library does not store it as that layer's
    else:
        both = [[own] for own in leaves_of(module, leaf)]
    return [[f"{re.escape(layer)}({own})" for own in names] for names in both]


def save(library, model_type, folder):
    if (model := built(library, model_type)) is None:
        return "unbuilt"
    owners, state = randomise(model), {}
    folder.mkdir(parents=True)
    if library in ("transformers", "diffusers"):
        model.generation_config = transformers.GenerationConfig()
        model.save_pretrained(folder)
        for file in folder.glob("*.safetensors"):
            state.update(load_file(file))
    else:
        torch.save(state := model.state_dict(), folder / "pytorch_model.bin")
        if library == "timm":  # torchvision's files come with no config
            (folder / "config.json").write_text(json.dumps({"architecture": model_type}))
    arrays = {}
    for name, tensor in state.items():
        if tensor.is_floating_point() and tensor.numel():
            stored = tensor.detach().float().numpy()
            holders = owners[int(stored.flat[0])]
            named = (own for own in holders if f".{own[0].rpartition('.')[2]}." in f".{name}")
            owner = next(named, holders[0])
            both = expected(model, owner, name, stored), expected_names(model, owner, name, stored)
            for to, own, patterns in zip(("paddle", "tensorflow"), *both):
                arrays.update({f"{to} {name} {n}": array for n, array in zip(patterns, own)})
    np.savez(f"{folder}.npz", **arrays)
    return "saved"


out, results = Path(sys.argv[1]), {}
if not sys.argv[2:]:
    results = {library: about.types() for library, about in LIBRARIES.items()}
for label in sys.argv[2:]:
    try:
        results[label] = save(*label.split("/"), out / label)
    except Exception as error:
        results[label] = f"unsaved: {error!r:.200}"
print("RESULT", json.dumps(results))
