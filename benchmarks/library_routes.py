"""Under `.venv-writers`: `make CASE FOLDER` saves a 2 GB model, and `run CASE FOLDER OUT` takes
its own library's route to plain weights. `todays.py` calls both."""

import json
import os
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

ACTION, CASE, FOLDER, OUT = *sys.argv[1:3], Path(sys.argv[3]), sys.argv[-1]
SIZES = {"hidden_size": 2048, "intermediate_size": 5632, "num_attention_heads": 32,
         "num_key_value_heads": 4, "vocab_size": 32000}  # fmt: skip


def library():
    from tiny_models import transformers

    return transformers


def llama(layers, dtype):
    """TinyLlama's widths. One run of random values fills every weight, which is quicker."""
    with torch.device("meta"):
        config = library().LlamaConfig(**SIZES, num_hidden_layers=layers)
        model = library().LlamaForCausalLM(config).to(dtype)
    values = (torch.randn(32000 * 2048) * 0.02).to(dtype)
    for parameter in model.to_empty(device="cpu").parameters():
        parameter.data.copy_(values[: parameter.numel()].view_as(parameter))
    return model


def words(*shape):
    return torch.randint(-(2**31), 2**31 - 1, shape, dtype=torch.int32)


def packed(rows, columns):
    """A layer of random codes. The tests check these forms against the libraries' own packing."""
    scales = (torch.rand(columns // 128, rows) / 100).half()
    if CASE == "fp8":
        codes = (torch.randn(rows, columns) * 50).to(torch.float8_e4m3fn)
        return {"weight": codes, "weight_scale_inv": torch.rand(rows // 128, columns // 128) / 1e3}
    if CASE == "compressed":
        parts = {"packed": words(rows, columns // 8), "scale": scales.T.bfloat16().contiguous()}
        parts["shape"] = torch.tensor([rows, columns])
        return {f"weight_{name}": part for name, part in parts.items()}
    common = {"qzeros": words(columns // 128, rows // 8), "scales": scales}
    if CASE == "awq":
        return {"qweight": words(columns, rows // 8), **common}
    order = torch.randperm(columns) if CASE == "gptq-act-order" else torch.arange(columns)
    return {"qweight": words(columns // 8, rows), "g_idx": (order // 128).int(), **common}


W4A16 = {"num_bits": 4, "type": "int", "symmetric": True, "strategy": "group", "group_size": 128}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": False}
SETTINGS = {
    "fp8": {"quant_method": "fp8", "weight_block_size": [128, 128], "activation_scheme": "dynamic"},
    "gptq": GPTQ,
    "gptq-act-order": {**GPTQ, "desc_act": True},
    "awq": {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"},
    "compressed": {
        "quant_method": "compressed-tensors", "format": "pack-quantized", "ignore": ["lm_head"],
        "quantization_status": "compressed",
        "config_groups": {"all": {"targets": ["Linear"], "weights": W4A16}},
    },
}  # fmt: skip


def make_quantised():
    dtype = "bfloat16" if CASE in ("fp8", "compressed") else "float16"
    model, stored = llama(22, getattr(torch, dtype)), {}
    for name, weight in model.state_dict().items():
        parts = packed(*weight.shape) if "_proj" in name else {"weight": weight}
        stored.update({name.removesuffix("weight") + leaf: own for leaf, own in parts.items()})
    FOLDER.mkdir()
    save_file(stored, FOLDER / "model.safetensors", {"format": "pt"})
    config = {**model.config.to_diff_dict(), "dtype": dtype, "quantization_config": SETTINGS[CASE]}
    (FOLDER / "config.json").write_text(json.dumps(config))


def make_zero(rank):
    import deepspeed

    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("gloo", f"file://{FOLDER}.store", rank=rank, world_size=2)
    deepspeed.comm.torch.build_shm_op = lambda: None
    model = llama(9, torch.bfloat16)
    config = {"train_batch_size": 2, "zero_optimization": {"stage": int(CASE[-1])}}
    config["bf16"] = {"enabled": True}
    optimizer = torch.optim.AdamW(model.parameters())
    deepspeed.initialize(model=model, optimizer=optimizer, config=config)[0].save_checkpoint(FOLDER)


def make():
    if CASE in SETTINGS:
        make_quantised()
    elif CASE.startswith("zero"):
        torch.multiprocessing.start_processes(make_zero, nprocs=2, start_method="fork")
    elif CASE == "nf4":
        llama(22, torch.bfloat16).save_pretrained(plain := f"{FOLDER}.plain")
        settings = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}
        config = library().BitsAndBytesConfig(load_in_4bit=True, **settings)
        load(plain, quantization_config=config).save_pretrained(FOLDER)
    else:
        (model := llama(22, torch.bfloat16)).save_pretrained(FOLDER)
        if CASE == "lora":
            config = peft().LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)
            peft().get_peft_model(model, config).save_pretrained(f"{FOLDER}.adapter")


def peft():
    library()
    sys.modules["gptqmodel"] = None  # PEFT would want optimum beside it
    import peft

    return peft


def load(folder=FOLDER, **settings):
    return library().AutoModelForCausalLM.from_pretrained(folder, **settings)


def run_awq():
    from importlib.util import find_spec, module_from_spec

    sys.modules["awq"] = module_from_spec(find_spec("awq"))  # its own start needs datasets
    from awq.utils.packing_utils import dequantize_gemm

    tensors = load_file(FOLDER / "model.safetensors")
    for layer in [name.removesuffix("qweight") for name in tensors if name.endswith("qweight")]:
        parts = (tensors.pop(layer + leaf) for leaf in ("qweight", "qzeros", "scales"))
        tensors[f"{layer}weight"] = dequantize_gemm(*parts, 4, 128).T.contiguous()
    save_file(tensors, f"{OUT}.safetensors")


def run():
    if CASE == "awq":
        run_awq()
    elif CASE.startswith("gptq"):
        library()
        from gptqmodel.utils.model_dequant import dequantize_model

        dequantize_model(FOLDER, Path(OUT), target_dtype=torch.float16)
    elif CASE.startswith("zero"):
        from deepspeed.utils import zero_to_fp32

        zero_to_fp32.convert_zero_checkpoint_to_fp32_state_dict(
            FOLDER, OUT, safe_serialization=True
        )
    elif CASE == "lora":
        peft().PeftModel.from_pretrained(
            load(), f"{FOLDER}.adapter"
        ).merge_and_unload().save_pretrained(OUT)
    elif CASE == "nf4":
        load().dequantize().save_pretrained(OUT)
    elif CASE == "gguf":
        model = load(FOLDER.parent, gguf_file=f"{FOLDER.name}.gguf", dtype="float16")
        save_file(model.state_dict(), f"{OUT}.safetensors")
    else:
        configs = {
            "fp8": lambda: library().FineGrainedFP8Config(dequantize=True),
            "compressed": lambda: library().CompressedTensorsConfig(run_compressed=False),
        }
        save_file(load(quantization_config=configs[CASE]()).state_dict(), f"{OUT}.safetensors")


make() if ACTION == "make" else run()
