"""For each scheme: CASE/model, as its library packs it, and what that library unpacks from it."""

import json
import sys
import types
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import torch
from tiny_models import gpt2, language_model, randomised, save_tensors, transformers
from torch import nn

OUT = Path(sys.argv[1])


def expect(case, tensors):
    save_tensors(tensors, OUT / case / "expected.safetensors")


def write(case, model, settings, pack):
    """`pack` gives a linear layer's stored tensors, and the weight that the library reads back."""
    stored, plain = dict(model.state_dict()), dict(model.state_dict())
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Linear) and name != "lm_head":
            parts, plain[f"{name}.weight"] = pack(layer)
            del stored[f"{name}.weight"]
            stored.update({f"{name}.{leaf}": part for leaf, part in parts.items()})
    save_tensors(stored, OUT / case / "model/model.safetensors")
    config = {**model.config.to_diff_dict(), "dtype": str(model.dtype).removeprefix("torch.")}
    config["quantization_config"] = settings
    (OUT / case / "model/config.json").write_text(json.dumps(config))
    expect(case, plain)


def by_group(weight, groups, bits):
    """Scales and zero points by row and group. The zero points reach both ends."""
    count = int(groups.max()) + 1
    scales = (0.5 + torch.rand(len(weight), count)).mul(0.3 / 2**bits).half()
    zeros = torch.randint(0, 2**bits, scales.shape)
    codes = torch.randint(0, 2**bits, weight.shape)
    weight.data = ((codes - zeros[:, groups]) * scales[:, groups].float()).half()
    return scales, zeros


def gptq(case, bits, group_size, act_order=False, format="gptq"):
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.quantization import QuantizeConfig
    from gptqmodel.utils import model as formats

    def pack(layer):
        rows, columns = layer.weight.shape
        groups = torch.arange(columns, dtype=torch.int32) // (
            columns if group_size < 0 else group_size
        )
        groups = groups[torch.randperm(columns)] if act_order else groups
        scales, zeros = by_group(layer.weight, groups, bits)
        packed = TorchLinear(bits, group_size, False, act_order, columns, rows)
        packed.pack_original(layer, scales, zeros.float(), groups)
        if format == "gptq":
            formats.convert_gptq_v2_to_v1_format_module(packed, QuantizeConfig(bits=bits))
        parts = {n: getattr(packed, n).clone() for n in ("qweight", "qzeros", "scales", "g_idx")}
        if format == "gptq":
            formats.convert_gptq_v1_to_v2_format_module(packed, bits, torch.int32)
        packed.optimize = lambda *_, **__: None  # it would compile
        packed.post_init()
        weight = packed.dequantize_weight().T
        assert torch.allclose(weight, layer.weight, atol=1e-2)
        return parts, weight

    settings = {"quant_method": "gptq", "bits": bits, "group_size": group_size}
    write(case, language_model().half(), {**settings, "checkpoint_format": format}, pack)


def awq():
    sys.modules["awq"] = module_from_spec(find_spec("awq"))  # its own start needs datasets
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    def pack(layer):
        scales, zeros = by_group(layer.weight, torch.arange(layer.in_features) // 32, 4)
        packed = WQLinear_GEMM.from_linear(layer, 4, 32, scales=scales.T, zeros=zeros.T)
        parts = {name: getattr(packed, name) for name in ("qweight", "qzeros", "scales")}
        return parts, dequantize_gemm(*parts.values(), 4, 32).T

    settings = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}
    write("awq", language_model().half(), settings, pack)


def bitsandbytes(case, model, **settings):
    """transformers quantises, saves and dequantises the whole model."""
    from bitsandbytes import functional

    model.save_pretrained(plain := OUT / case / "plain")
    config = transformers.BitsAndBytesConfig(**settings)
    model = type(model).from_pretrained(plain, quantization_config=config, device_map="cpu")
    model.save_pretrained(OUT / case / "model")
    tensors = dict(model.named_parameters())
    for name, weight in tensors.items():
        if getattr(weight, "quant_state", None):
            tensors[name] = functional.dequantize_4bit(weight.data, weight.quant_state)
        elif weight.dtype == torch.int8:
            tensors[name] = functional.int8_vectorwise_dequant(weight.data, weight.SCB)
        if tensors[name] is not weight and "gpt2" in case:  # its Conv1D layers became linear ones
            tensors[name] = tensors[name].T
    expect(case, {name: tensor.to(model.dtype) for name, tensor in tensors.items()})


def compressed(case, preset, **changes):
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    model = language_model().bfloat16()
    scheme = quantization.preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = weights = scheme.weights.model_copy(update=changes)
    config = quantization.QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    quantization.apply_quantization_config(model, config)
    for layer in model.modules():
        if hasattr(layer, "weight_scale"):
            top = layer.weight.abs().max() * (0.5 + torch.rand(layer.weight_scale.shape) / 2)
            whole = generate_gparam(-top.max(), top.max()) if preset == "NVFP4A16" else None
            scale, zero = calculate_qparams(-top * 0.7, top, weights, whole)
            for name, value in (("scale", scale), ("zero_point", zero), ("global_scale", whole)):
                if hasattr(layer, f"weight_{name}"):
                    getattr(layer, f"weight_{name}").data.copy_(value)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(OUT / case / "model")
    compressor.update_config(OUT / case / "model")
    compressor.decompress_model(model)
    expect(case, {n: t for n, t in model.state_dict().items() if n.endswith(".weight")})


def fp8_blocks():
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    settings = {"quant_method": "fp8", "weight_block_size": [32, 16]}
    quantizer = types.SimpleNamespace(
        quantization_config=transformers.FineGrainedFP8Config(**settings)
    )

    def pack(layer):
        parts = Fp8Quantize(quantizer).convert({"x.weight": [layer.weight.data]})
        parts = {name.removeprefix("x."): part for name, part in parts.items()}
        return parts, Fp8Dequantize(quantizer).convert(parts)["weight"].bfloat16()

    write("fp8 by block", language_model().bfloat16(), settings, pack)


def mxfp4():
    """transformers packs these only on a GPU, so the codes are random. It does unpack them."""
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(0, 256, (3, 64, 2, 16), dtype=torch.uint8)
    scales = torch.randint(118, 130, (3, 64, 2), dtype=torch.uint8)
    name, bias = "mlp.experts.down_proj", torch.randn(3, 64).bfloat16()
    stored = {f"{name}_blocks": blocks, f"{name}_scales": scales, f"{name}_bias": bias}
    save_tensors(stored, OUT / "mxfp4/model/model.safetensors")
    expect("mxfp4", {name: convert_moe_packed_tensors(blocks, scales), f"{name}_bias": bias})


def save_own(case, stored, plain):
    (OUT / case / "model").mkdir(parents=True)
    torch.save(stored, OUT / case / "model/model.pt")
    expect(case, plain)


def own_types():
    from torch.ao import quantization

    values, scales = torch.randn(4, 6, 3), 0.01 + torch.rand(6) / 50
    tensors = {
        "a.weight": torch.quantize_per_tensor(values, 0.02, 3, torch.qint8),
        "b.weight": torch.quantize_per_tensor(values, 0.02, 130, torch.quint8).transpose(0, 2),
        "c.weight": torch.quantize_per_channel(values, scales, torch.arange(6), 1, torch.qint8),
        "c.bias": torch.quantize_per_tensor(values[0, 0], 1e-4, 7, torch.qint32),
    }
    save_own("torch tensors", tensors, {name: own.dequantize() for name, own in tensors.items()})

    layers = nn.Embedding(9, 8), nn.Conv2d(3, 4, 3), nn.Linear(8, 8), quantization.QuantStub()
    model = randomised(nn.Sequential(*layers))
    model.qconfig = quantization.get_default_qconfig()
    model[0].qconfig = quantization.float_qparams_weight_only_qconfig
    model = quantization.convert(quantization.prepare(model))
    plain = {f"{at}.weight": model[at].weight().dequantize() for at in range(3)}
    save_own(
        "torch modules",
        model.state_dict(),
        plain | {f"{at}.bias": model[at].bias() for at in (1, 2)},
    )


def sparse():
    dense = torch.randn(6, 8) * (torch.rand(6, 8) > 0.6)
    twice = torch.sparse_coo_tensor([[0, 2, 0], [1, 1, 1]], [1.0, 2.0, 4.0], (3, 2))
    tensors = {
        "coo": dense.to_sparse(), "csr": dense.to_sparse_csr(), "csc": dense.to_sparse_csc(),
        "bsr": dense.to_sparse_bsr((2, 4)), "bsc": dense.to_sparse_bsc((3, 2)), "twice": twice,
        "rows": dense.bfloat16().to_sparse(1), "empty": torch.zeros(2, 3).to_sparse(),
        "batch": torch.stack([dense, dense.flip(0)]).to_sparse_csr(),
    }  # fmt: skip
    tensors = {f"{name}.weight": tensor for name, tensor in tensors.items()}
    save_own("sparse", tensors, {name: own.to_dense() for name, own in tensors.items()})


torch.manual_seed(0)
own_types()
sparse()
mxfp4()
fp8_blocks()
awq()
four = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
bitsandbytes("nf4", language_model().bfloat16(), **four)
bitsandbytes(
    "nf4 nested", language_model(intermediate_size=300), **four, bnb_4bit_use_double_quant=True
)
bitsandbytes("nf4 in words", language_model().bfloat16(), **four, bnb_4bit_quant_storage="bfloat16")
bitsandbytes("nf4 of gpt2", gpt2(), **four)
bitsandbytes("fp4", language_model().half(), load_in_4bit=True, bnb_4bit_quant_type="fp4")
bitsandbytes("int8", language_model().half(), load_in_8bit=True)
compressed("fp8 by tensor", "FP8")
compressed("fp8 by channel", "FP8_DYNAMIC")
compressed("fp8 by uneven block", "FP8_BLOCK", block_structure=[48, 48])
compressed("w8a8", "W8A8")
compressed("w8a16", "W8A16", group_size=16)
compressed("w4a16", "W4A16", group_size=32)
compressed("w4a16 with zeros", "W4A16_ASYM", group_size=32)
compressed("w3a16 with zeros", "W4A16_ASYM", group_size=32, num_bits=3)
compressed("nvfp4", "NVFP4A16")
compressed("mxfp4 packed", "MXFP4A16")
compressed("mxfp8", "MXFP8A16")
gptq("gptq", 4, 32)
gptq("gptq in any order", 4, 32, act_order=True)
gptq("gptq v2", 4, 32, act_order=True, format="gptq_v2")
gptq("gptq by row", 8, -1)
gptq("gptq of 3 bits", 3, 32)
gptq("gptq of 2 bits", 2, 16)
