import io
import os
import pickle
import pickletools
import struct
import sys
import tarfile

import numpy as np
import onnx
import torch
import torch.distributed.checkpoint as dcp
from expected import finish, note
from torch import nn
from torch.nn.utils import parametrizations, prune


def arrays(state):
    return {name: tensor.detach().resolve_conj().numpy() for name, tensor in state.items()}


def network():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(4, 5))
    model(torch.randn(2, 3, 3, 3))
    return model.eval()


def as_python2(data):
    """Python 2 wrote its strings as bytes."""
    stream, result = io.BytesIO(data), b""
    for _ in range(5):
        for opcode, argument, start in pickletools.genops(stream):
            is_text = opcode.name == "BINUNICODE"
            result += (
                b"U" + bytes([len(argument)]) + argument.encode()
                if is_text
                else data[start : stream.tell()]
            )
    return result + stream.read()


def write_tar(path, weight):
    """torch 0.1's container."""
    dump = lambda value: pickle.dumps(value, 2)  # noqa: E731
    members = {
        "storages": dump(1)
        + dump((7, "cpu", torch.FloatStorage))
        + struct.pack("<q", 6)
        + weight.numpy().tobytes()
        + dump([]),
        "tensors": dump(1) + dump((8, 7, None)) + struct.pack("<i4x5q", 2, 3, 2, 1, 3, 0),
        "pickle": b"\x80\x02}U\x01wU\x018Qs.",
    }
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def save_shard(rank, whole):
    from torch.distributed.tensor import Shard, distribute_tensor

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group(
        "gloo", f"file://{os.getcwd()}/meeting", rank=rank, world_size=2
    )
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    model = {
        name: distribute_tensor(tensor, mesh, [Shard(tensor.dim() - 1)])
        for name, tensor in whole.items()
    }
    dcp.save({"model": model, "step": 3}, checkpoint_id="two-ranks")
    torch.distributed.destroy_process_group()


def main():
    os.chdir(sys.argv[1])
    model = network()
    state = model.state_dict()
    for protocol in range(1, 6):
        for zipped in (True, False):
            name = f"protocol-{protocol}-{zipped}.pt"
            torch.save(
                {"net": state, "n": np.arange(300)},
                name,
                pickle_protocol=protocol,
                _use_new_zipfile_serialization=zipped,
            )
            note(name, arrays(state))
    for protocol in range(6):
        with open(f"module-{protocol}.pkl", "wb") as file:
            pickle.dump({"model": model}, file, protocol)
        note(file.name, arrays(state))
    torch.save(model, "legacy-module.pt", _use_new_zipfile_serialization=False)
    note("legacy-module.pt", arrays(state))
    torch.save(state, legacy := io.BytesIO(), _use_new_zipfile_serialization=False)
    with open("python2.pt", "wb") as file:
        file.write(as_python2(legacy.getvalue()))
    write_tar("ancient.pth", torch.randn(6))
    for name in ("python2.pt", "ancient.pth"):
        note(name, arrays(torch.load(name, weights_only=False)))
    torch.jit.trace(model, torch.randn(1, 3, 3, 3)).save("traced.pt")
    note("traced.pt", arrays(state))

    base = torch.randn(6, 700)
    base.note = "an attribute"
    odd = {
        "column": base[:, 3],
        "window": base[1:5:2, 10:600:7].t(),
        "noted": base,
        "conjugate": torch.randn(3, dtype=torch.cfloat).conj(),
        "wide": torch.arange(4).to(torch.uint32)[1:],
    }
    torch.save(odd, "odd.pt")
    note("odd.pt", arrays(odd))
    whole = {"fc.weight": torch.randn(3, 5), "fc.bias": torch.randn(3)}
    torch.multiprocessing.spawn(save_shard, (whole,), nprocs=2)
    note("two-ranks", arrays(whole))

    listed = {
        "half": np.float16([1.5, -2]),
        "long": np.int64([-1, 1 << 40]),
        "byte": np.int8([-3]),
        "double": np.float64([[0.1]]),
    }
    raw = {
        "large": np.random.randn(40, 50).astype("f4"),
        "larger": np.random.randn(60, 50).astype("f4"),
    }
    initializers = [
        onnx.helper.make_tensor(
            n, onnx.helper.np_dtype_to_tensor_dtype(a.dtype), a.shape, a.ravel()
        )
        for n, a in listed.items()
    ]
    initializers += [onnx.numpy_helper.from_array(array, name) for name, array in raw.items()]
    graph = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], initializers))
    onnx.save(graph, "external.onnx", save_as_external_data=True, location="external.data")
    note("external.onnx", listed | raw)

    folded = nn.Sequential(
        prune.random_unstructured(nn.Linear(5, 4), "weight", 0.5),
        nn.utils.weight_norm(nn.Conv1d(3, 4, 2)),
        parametrizations.weight_norm(nn.Conv1d(3, 4, 2), dim=2),
        parametrizations.weight_norm(nn.Linear(3, 4), dim=None),
    )
    for parameter in folded.parameters():
        parameter.data.normal_()
    for part, shape in zip(folded, [(1, 5), (1, 3, 2)]):
        part(torch.randn(shape))
    torch.save(folded.state_dict(), "unfolded.pt")
    torch.save(
        {
            f"{at}.{n}": getattr(part, n).detach()
            for at, part in enumerate(folded)
            for n in ("weight", "bias")
        },
        "folded.pt",
    )

    values = {
        "single": torch.randn(50_000) * torch.logspace(-30, 8, 50_000),
        "double": 1 + torch.arange(4096).double() * 2**-12 + 2**-30,
    }
    values["special"] = torch.tensor(
        [float("inf"), -float("inf"), -0.0, 65519.9, 65520, 464, 3.4e38]
    )
    values["brain"], values["half"] = values["single"].bfloat16(), values["single"].half()
    torch.save(values, "uncast.pt")
    for dtype in ("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"):
        torch.save(
            {name: tensor.to(getattr(torch, dtype)) for name, tensor in values.items()},
            f"cast-{dtype}.pt",
        )
    finish()


if __name__ == "__main__":
    main()
