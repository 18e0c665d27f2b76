"""PaddleNLP's LoRA adapters with what `merge` makes of them, and its tensor-parallel parts."""

import json
import sys
from pathlib import Path

import numpy as np
import paddle
from paddlenlp import transformers
from paddlenlp.peft import LoRAConfig, LoRAModel

OUT = Path(sys.argv[1])
RANDOM = np.random.default_rng(0)
SIZES = {"vocab_size": 40, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2,
         "num_attention_heads": 4}  # fmt: skip


def randomised(model, only=""):
    for name, parameter in model.state_dict().items():
        if only in name:
            parameter.set_value(RANDOM.normal(0, 0.1, parameter.shape).astype("f4"))
    return model


def build(family, **settings):
    config = getattr(transformers, f"{family}Config")(**SIZES, **settings)
    return randomised(getattr(transformers, f"{family}ForCausalLM")(config))


def expect(folder, model):
    np.savez(
        folder / "expected.npz",
        **{n: t.numpy() for n, t in model.state_dict().items() if "lora_" not in n},
    )


def adapter(case, **settings):
    model = build("Llama", num_key_value_heads=2)
    model.save_pretrained(str(OUT / case / "base"))
    config = LoRAConfig(
        target_modules=[".*[qko]_proj", ".*up_proj"], r=4, lora_alpha=10, **settings
    )
    adapted = randomised(LoRAModel(model, config), "lora_")
    adapted.save_pretrained(str(OUT / case / "adapter"))
    adapted.merge()
    expect(OUT / case, adapted.model)


def parts(case, family, **settings):
    """Each rank gets what `from_pretrained` would cut out for it. Training needs GPUs."""
    model, folder = build(family, **settings), OUT / case / "model"
    model.save_pretrained(str(folder))
    expect(OUT / case, model)
    (folder / "model_state.pdparams").unlink()
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "tensor_parallel_degree": 2}))
    for rank in range(2):
        model.config.tensor_parallel_degree, model.config.tensor_parallel_rank = 2, rank
        state = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
        state = type(model).convert_tensor_parallel(None, model.config, state)
        paddle.save(
            {n: paddle.to_tensor(a) for n, a in state.items()},
            str(folder / f"model_state.tp0{rank}.pdparams"),
        )


adapter("lora")
adapter("rslora", rslora=True)
parts("llama", "Llama", num_key_value_heads=2)
parts(
    "fused llama", "Llama", num_key_value_heads=2, fuse_attention_qkv=True, fuse_attention_ffn=True
)
parts("qwen2", "Qwen2", num_key_value_heads=2)
parts("tied qwen2", "Qwen2", num_key_value_heads=2, tie_word_embeddings=True)
parts("gpt", "GPT")
parts("fused gpt", "GPT", fuse_attention_qkv=True)
