"""Each way in which Flax and Orbax save a model, with the variables that it must give."""

import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx, serialization, traverse_util
from flax.training import train_state
from safetensors.flax import save_file

OUT = Path(sys.argv[1]).resolve()
RANDOM = np.random.default_rng(0)


def array(*shape, dtype="float32"):
    return jax.numpy.asarray(RANDOM.normal(size=shape), dtype)


def case(name, *trees):
    (OUT / name).mkdir(parents=True)
    flat = {
        k: own for tree in trees for k, own in traverse_util.flatten_dict(tree, sep=".").items()
    }
    save_file(flat, OUT / name / "expected.safetensors")
    return OUT / name / "model"


def save(path, tree, **settings):
    ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**settings)).save(path, tree)


PARAMS = {
    "Dense_0": {"kernel": array(4, 6), "bias": array(6, dtype="bfloat16")},
    "block": {"norm": {"scale": array(6, dtype="float16")}, "gain": array()},
}
STATISTICS = {"block": {"norm": {"mean": array(6), "var": array(6)}}}
VARIABLES = {"params": PARAMS, "batch_stats": STATISTICS}
STATE = train_state.TrainState.create(apply_fn=None, params=PARAMS, tx=optax.adam(0.1))

case("msgpack", PARAMS, STATISTICS).write_bytes(serialization.to_bytes(VARIABLES))
case("msgpack of params", PARAMS).write_bytes(serialization.to_bytes(PARAMS))
case("msgpack of a train state", PARAMS).write_bytes(serialization.to_bytes(STATE))
serialization.MAX_CHUNK_SIZE = 40
case("msgpack in chunks", PARAMS).write_bytes(serialization.to_bytes({"params": PARAMS}))
save(case("orbax", PARAMS, STATISTICS), VARIABLES)
save(case("orbax in files", PARAMS, STATISTICS), VARIABLES, use_ocdbt=False)
save(case("orbax with zarr3", PARAMS, STATISTICS), VARIABLES, use_zarr3=True)
mesh = jax.sharding.Mesh(jax.devices(), "x")
over_devices = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
wide = {"Dense_0": {"kernel": jax.device_put(array(4, 6), over_devices)}}
save(case("orbax over devices", wide), {"params": wide})
with ocp.CheckpointManager(case("orbax run", PARAMS)) as manager:
    manager.save(9, args=ocp.args.StandardSave(jax.tree.map(np.zeros_like, STATE)))
    manager.save(10, args=ocp.args.StandardSave(STATE))

rngs = nnx.Rngs(0)
model = nnx.Sequential(
    nnx.Linear(3, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(0.1, rngs=rngs)
)
weights = nnx.state(model, nnx.Not(nnx.RngState))
nnx.update(model, jax.tree.map(lambda own: array(*own.shape), weights))
expected = serialization.to_state_dict(nnx.to_pure_dict(nnx.state(model, nnx.Not(nnx.RngState))))
save(case("nnx", expected), nnx.state(model))
optimizer = nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)
save(
    case("nnx in training", expected),
    {"model": nnx.state(model), "optimizer": nnx.state(optimizer)},
)
