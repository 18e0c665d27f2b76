"""Small checkpoints with distinct random values, under names taken from the real libraries."""

import json
import pickle
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import converter
from converter.formats.containers.protobuf import field

SAMPLES = Path(__file__).parents[1] / "data" / "checkpoints"


def weights(shapes, seed=0):
    random = np.random.default_rng(seed)
    return {name: random.standard_normal(shape).astype("f4") for name, shape in shapes.items()}


def layer(name, *shape):
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def batch_norm(name, size):
    return {f"{name}.{leaf}": (size,) for leaf in ("weight", "bias", "running_mean", "running_var")}


def bert(prefix="", types=2, pooler=True):
    shapes = {
        "embeddings.word_embeddings.weight": (11, 8),
        "embeddings.position_embeddings.weight": (9, 8),
        "embeddings.token_type_embeddings.weight": (types, 8),
        **layer("embeddings.LayerNorm", 8),
        **(layer("pooler.dense", 8, 8) if pooler else {}),
    }
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes |= layer(f"{block}.attention.{name}", 8, 8)
        shapes |= layer(f"{block}.attention.output.LayerNorm", 8) | layer(
            f"{block}.output.LayerNorm", 8
        )
        shapes |= layer(f"{block}.intermediate.dense", 12, 8) | layer(
            f"{block}.output.dense", 8, 12
        )
    return weights({prefix + name: shape for name, shape in shapes.items()})


def bert_masked_lm():
    head = layer("cls.predictions.transform.dense", 8, 8) | layer(
        "cls.predictions.transform.LayerNorm", 8
    )
    return bert("bert.") | weights({**head, "cls.predictions.bias": (11,)}, seed=1)


def gpt2(prefix=""):
    shapes = {"wte.weight": (11, 8), "wpe.weight": (9, 8), **layer("ln_f", 8)}
    shapes |= (
        layer("h.0.ln_1", 8)
        | layer("h.0.ln_2", 8)
        | {"h.0.attn.bias": (1, 1, 9, 9), "h.0.attn.masked_bias": ()}
    )
    for name, shape in {
        "attn.c_attn": (8, 24),
        "attn.c_proj": (8, 8),
        "mlp.c_fc": (8, 32),
        "mlp.c_proj": (32, 8),
    }.items():
        shapes |= {f"h.0.{name}.weight": shape, f"h.0.{name}.bias": shape[1:]}
    return weights({prefix + name: shape for name, shape in shapes.items()})


def llama():
    shapes = {
        "model.embed_tokens.weight": (11, 16),
        "model.norm.weight": (16,),
        "lm_head.weight": (11, 16),
    }
    for name, shape in {
        "input_layernorm": (16,), "post_attention_layernorm": (16,), "self_attn.q_proj": (16, 16),
        "self_attn.k_proj": (8, 16), "self_attn.v_proj": (8, 16), "self_attn.o_proj": (16, 16),
        "mlp.gate_proj": (20, 16), "mlp.up_proj": (20, 16), "mlp.down_proj": (16, 20),
    }.items():  # fmt: skip
        shapes[f"model.layers.0.{name}.weight"] = shape
    return weights(shapes)


def resnet(improved=False):
    """`improved` gives insightface's iresnet."""
    shapes = {"conv1.weight": (4, 3, 3, 3), **batch_norm("bn1", 4), **layer("fc", 5, 4)}
    for block in (f"layer{stage}.0" for stage in (1, 2, 3, 4)):
        for number in (1, 2):
            shapes |= {
                f"{block}.conv{number}.weight": (4, 4, 3, 3),
                **batch_norm(f"{block}.bn{number}", 4),
            }
        if improved:
            shapes |= {f"{block}.prelu.weight": (4,), **batch_norm(f"{block}.bn3", 4)}
    if improved:
        shapes |= {"prelu.weight": (4,), **batch_norm("bn2", 4), **batch_norm("features", 5)}
    return weights(shapes) | {"bn1.num_batches_tracked": np.array(7)}


def chain(seed=0):
    """For the model in pretend/chain.py."""
    return weights(layer("first", 6, 6) | layer("second", 6, 6) | layer("idle", 6, 6), seed)


def saved(folder, tensors, name="source.pt", config=None, **options):
    converter.save(tensors, folder / name, force=True, **options)
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    return folder / name


def converted(folder, tensors, name="out.pdparams", config=None, **options):
    """The report, and the arrays that were written."""
    report = converter.convert(
        saved(folder, tensors, config=config), folder / name, force=True, **options
    )
    return report, dict(converter.load(folder / name))


def stopped(code, source, output, *to, **flags):
    """Returns the message of a conversion that must stop with this code, and write nothing."""
    before = tree_of(Path(output).parent) if Path(output).parent.exists() else {}
    with pytest.raises(converter.MappingError) as error:
        converter.convert(source, output, *to, **flags)
    assert [remark["code"] for remark in error.value.remarks][:1] == [code], str(error.value)
    assert f"--accept {code}" in str(error.value).splitlines()[-1]
    assert (tree_of(Path(output).parent) if Path(output).parent.exists() else {}) == before
    return str(error.value)


def codes(report, severity="warning"):
    return [remark["code"] for remark in report["remarks"] if remark["severity"] == severity]


def pickled(folder, value, name="tree.pkl", protocol=4):
    (folder / name).write_bytes(pickle.dumps(value, protocol))
    return folder / name


def same(first, second):
    return (
        first.dtype == second.dtype
        and first.shape == second.shape
        and first.tobytes() == second.tobytes()
    )


def assert_same_tensors(found, wanted):
    assert sorted(found) == sorted(wanted)
    assert [name for name in wanted if not same(found[name], np.asarray(wanted[name]))] == []


def command(*arguments, **settings):
    argv = [sys.executable, "-m", "converter", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=600, **settings)


def tree_of(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def children_of(pid):
    listed = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [int(child) for text in listed for child in text.split()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def external_onnx(folder, seed, data="data.bin"):
    place = field(13, field(1, b"location") + field(2, data.encode()))
    tensor = field(1, 3) + field(2, 1) + field(8, b"w") + place + field(14, 1)
    Path(folder).mkdir(exist_ok=True)
    if not Path(folder, "m.onnx").exists():
        Path(folder, "m.onnx").write_bytes(field(1, 8) + field(7, field(5, tensor)))
    Path(folder, data).write_bytes(struct.pack("<3f", seed, 2, 3))
    return f"{folder}/m.onnx"
