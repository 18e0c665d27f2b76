"""Real runs of four processes. For each: CASE/run, and the whole model as its library has it."""

import argparse
import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from tiny_models import randomised, save_tensors
from torch import nn

OUT = Path(sys.argv[1])
TOKENS = torch.arange(12).reshape(2, 6) * 3


def expect(case, tensors):
    if dist.get_rank() == 0:
        save_tensors(tensors, OUT / case / "expected.safetensors")


class Odd(nn.Module):
    """Sizes that divide by no number of ranks, with a buffer, a frozen layer and a tied one."""

    def __init__(self):
        super().__init__()
        self.table, self.frozen = nn.Embedding(11, 7), nn.Linear(7, 7).requires_grad_(False)
        self.norm, self.square = nn.LayerNorm(7), nn.Linear(7, 7)
        self.one, self.head = nn.Linear(7, 1), nn.Linear(7, 11, bias=False)
        self.head.weight = self.table.weight
        self.register_buffer("seen", torch.arange(3.0))

    def forward(self, ids):
        self.seen += 1
        values = self.square(self.norm(self.frozen(self.table(ids.flatten() % 11))))
        return (self.head(values) + self.one(values)).square().mean()


def zero(case, stage, seed=0, steps=1, **settings):
    import deepspeed
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    deepspeed.comm.torch.build_shm_op = lambda: None  # it would be compiled, and gloo does as well
    model = randomised(Odd(), seed).train()
    trained = [own for own in model.parameters() if own.requires_grad]
    groups = [{"params": [own for own in trained if own.ndim == rank]} for rank in (2, 1)]
    config = {
        "train_micro_batch_size_per_gpu": 2,
        "zero_optimization": {"stage": stage, "sub_group_size": 20, "reduce_bucket_size": 1000,
                              "allgather_bucket_size": 1000,
                              "stage3_param_persistence_threshold": 0},
        **settings,
    }  # fmt: skip
    engine, *_ = deepspeed.initialize(
        model=model, optimizer=torch.optim.AdamW(groups), config=config
    )
    for _ in range(steps):
        engine.backward(engine(TOKENS + dist.get_rank()))
        engine.step()
    engine.save_checkpoint(OUT / case / "run")
    dist.barrier()
    expect(case, get_fp32_state_dict_from_zero_checkpoint(OUT / case / "run"))


def save_rank(case, state):
    folder = OUT / case / "run"
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(
        state, folder / f"model_world_size_{dist.get_world_size()}_rank_{dist.get_rank()}.pt"
    )


def fsdp(case, shape):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    model = randomised(Odd())
    expect(case, model.state_dict())
    names = ("replicate", "shard")[-len(shape) :]
    fully_shard(model, mesh=init_device_mesh("cpu", shape, mesh_dim_names=names))
    save_rank(case, model.state_dict())


def first_fsdp():
    from torch.distributed.fsdp import FullyShardedDataParallel, StateDictType

    model = randomised(Odd()).requires_grad_(True)
    expect("fsdp1", model.state_dict())
    wrapped = FullyShardedDataParallel(model, device_id=torch.device("cpu"))
    for case, kind in (("fsdp1", "SHARDED"), ("fsdp1 flat", "LOCAL")):
        with wrapped.state_dict_type(wrapped, StateDictType[f"{kind}_STATE_DICT"]):
            save_rank(case, wrapped.state_dict())


def fsdp_over_tensor_parallel():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import parallel

    model = randomised(nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)))
    expect("fsdp with tp", model.state_dict())
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    plan = {"0": parallel.ColwiseParallel(), "1": parallel.RowwiseParallel()}
    fully_shard(parallel.parallelize_module(model, mesh["tp"], plan), mesh=mesh["dp"])
    save_rank("fsdp with tp", model.state_dict())


def meta(case, embedding):
    """Meta's Llama is made of these layers of fairscale's. Each also keeps its whole weight."""
    from fairscale.nn.model_parallel import initialize, layers

    if not initialize.model_parallel_is_initialized():
        initialize.initialize_model_parallel(dist.get_world_size())
    torch.manual_seed(0)
    column, row = layers.ColumnParallelLinear, layers.RowParallelLinear
    made = {"tok_embeddings": (getattr(layers, embedding), 40, 32), "output": (column, 32, 40)}
    for name, entry in {
        "attention.wq": (column, 32, 32), "attention.wk": (column, 32, 16),
        "attention.wv": (column, 32, 16), "attention.wo": (row, 32, 32),
        "feed_forward.w1": (column, 32, 48), "feed_forward.w2": (row, 48, 32),
        "feed_forward.w3": (column, 32, 48),
    }.items():  # fmt: skip
        made[f"layers.0.{name}"] = entry
    norms = ("norm", "layers.0.attention_norm", "layers.0.ffn_norm")
    state = {f"{name}.weight": torch.randn(32) for name in norms}
    whole = dict(state)
    for name, (kind, *sizes) in made.items():
        start = lambda weight, key=f"{name}.weight": whole.update({key: weight.normal_()})  # noqa: E731
        state[f"{name}.weight"] = kind(*sizes, init_method=start).weight.data
    (folder := OUT / case / "run").mkdir(parents=True, exist_ok=True)
    torch.save(state, folder / f"consolidated.{dist.get_rank():02}.pth")
    params = {"dim": 32, "n_layers": 1, "n_heads": 8, "n_kv_heads": 4, "norm_eps": 1e-5}
    (folder / "params.json").write_text(json.dumps(params))
    expect(case, whole)


def megatron(case, is_llama):
    """Two tensor-parallel ranks in each of two stages. The whole model is judged by its logits."""
    from contextlib import nullcontext

    from megatron.core import parallel_state, tensor_parallel
    from megatron.core.models.gpt import GPTModel, gpt_layer_specs
    from megatron.core.transformer import TransformerConfig

    torch.cuda.current_device = lambda: "cpu"  # it puts its buffers there, whatever the weights do
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
    tensor_parallel.get_cuda_rng_tracker().fork = lambda *_: nullcontext()
    if not parallel_state.is_initialized():
        parallel_state.initialize_model_parallel(2, 2)
    rank, stage = dist.get_rank() % 2, dist.get_rank() // 2
    sizes = {"num_layers": 4, "hidden_size": 32, "num_attention_heads": 8, "ffn_hidden_size": 48,
             "tensor_model_parallel_size": 2, "pipeline_model_parallel_size": 2}  # fmt: skip
    own = (
        {"num_query_groups": 4, "normalization": "RMSNorm", "add_bias_linear": False}
        if is_llama
        else {}
    )
    gated = {"gated_linear_unit": True, "activation_func": nn.functional.silu} if is_llama else {}
    config = TransformerConfig(
        **sizes, **own, **gated, use_cpu_initialization=True, pipeline_dtype=torch.float32
    )
    outer = {
        "position_embedding_type": "rope" if is_llama else "learned_absolute",
        "rotary_base": 500,
    }
    spec = gpt_layer_specs.get_gpt_layer_local_spec(normalization=config.normalization)
    model = GPTModel(
        config, spec, 40, 16, stage == 0, stage == 1, parallel_output=False, **outer
    ).eval()
    for name, parameter in model.named_parameters():
        is_split = getattr(parameter, "tensor_model_parallel", False)
        torch.manual_seed(sum(name.encode()) * 4 + 2 * stage + rank * is_split)
        parameter.data.normal_(0 if parameter.ndim > 1 else 0.5, 0.2)
    arguments = argparse.Namespace(
        **sizes, **own, **outer, swiglu=is_llama, group_query_attention=is_llama, norm_epsilon=1e-5,
        max_position_embeddings=16, untie_embeddings_and_output_weights=True,
    )  # fmt: skip
    folder = OUT / case / f"run/iter_0000007/mp_rank_{rank:02}_{stage:03}"
    folder.mkdir(parents=True, exist_ok=True)
    state = {"args": arguments, "checkpoint_version": 3.0, "iteration": 7}
    torch.save(
        {**state, "model": model.state_dict_for_save_checkpoint()}, folder / "model_optim_rng.pt"
    )
    (OUT / case / "run/latest_checkpointed_iteration.txt").write_text("7")
    mask, places = torch.ones(1, 1, 6, 6).triu(1).bool(), torch.arange(6).expand(2, 6)
    with torch.no_grad():
        if stage == 0:
            dist.send(model(TOKENS, places, mask).contiguous(), rank + 2)
        else:
            dist.recv(hidden := torch.empty(6, 2, 32), rank)
            model.set_input_tensor(hidden)
            logits = model(TOKENS, places, mask)
            if rank == 0:
                save_tensors(
                    {"tokens": TOKENS, "logits": logits}, OUT / case / "logits.safetensors"
                )


def run(rank):
    os.environ.update(
        RANK=str(rank),
        LOCAL_RANK=str(rank),
        WORLD_SIZE="4",
        GLOO_SOCKET_IFNAME="lo",
        DS_ACCELERATOR="cpu",
    )
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{OUT}/store", rank=rank, world_size=4)
    fsdp("fsdp2", (4,))
    fsdp("fsdp2 hybrid", (2, 2))
    fsdp_over_tensor_parallel()
    first_fsdp()
    meta("llama 2", "ParallelEmbedding")
    meta("llama 3", "VocabParallelEmbedding")
    for stage in (1, 2, 3):
        zero(f"zero {stage}", stage)
    zero("zero 2 bfloat16", 2, bf16={"enabled": True})
    zero("zero 2 of another seed", 2, seed=1)
    zero("zero 3 a step later", 3, steps=2)
    megatron("megatron llama", is_llama=True)
    megatron("megatron gpt", is_llama=False)


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    import deepspeed  # noqa: F401 - once, for all four

    torch.multiprocessing.start_processes(run, nprocs=4, start_method="fork")
