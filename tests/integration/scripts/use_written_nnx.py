"""Uses written NNX models as their users would.

The arguments are the folders of `models/to_write.py`'s tagger and segmenter, and one for scratch.
"""

import json
import runpy
import sys

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx

tagger, segmenter, scratch = sys.argv[1:]
random, seen = np.random.default_rng(0), {}
run = nnx.jit(lambda model, *inputs: model(*inputs))


def agree(first, second):
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, atol=1e-4) for a, b in pairs)


@nnx.jit
def step(model, optimizer, ids):
    def loss_of(model):
        logits = model(ids, ids * 0 + 1)["logits"]
        return optax.softmax_cross_entropy_with_integer_labels(logits, ids).mean()

    loss, gradients = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, gradients)
    return loss


written = runpy.run_path(f"{tagger}/model.py")
model, ids = written["load"](), random.integers(0, 12, (8, 9))
batch = ids, np.ones_like(ids)
before = model(*batch)
seen["logits"] = before["logits"].tolist()
seen["compiles"] = agree(before, run(model, *batch))
model.train()
seen["drops_out"] = not agree(run(model, *batch), run(model, *batch))
model.eval()
seen["updates_statistics"] = not agree(before, run(model, *batch))

frozen, turn = model.places.embedding[...], model.turn[...]
optimizer = nnx.Optimizer(model, optax.adam(0.02), wrt=nnx.Param)
model.train()
losses = [float(step(model, optimizer, ids)) for _ in range(18)]
model.eval()
seen["learns"] = losses[-1] < 0.8 * losses[0] and not agree(turn, model.turn[...])
seen["stays_frozen"] = agree(frozen, model.places.embedding[...])

fresh, stored = written["build"](), nnx.Not(nnx.RngState)
with ocp.StandardCheckpointer() as checkpointer:
    checkpointer.save(f"{scratch}/tagger", nnx.state(model, stored))
    checkpointer.wait_until_finished()
    nnx.update(fresh, checkpointer.restore(f"{scratch}/tagger", nnx.state(fresh, stored)))
fresh.eval()
seen["survives_saving"] = agree(run(model, *batch), run(fresh, *batch))

load = runpy.run_path(f"{segmenter}/model.py")["load"]
pictures = random.standard_normal((3, 3, 15, 26), "f4")
maps, votes = run(load(), pictures)
last = run(load(channels_last=True), pictures.transpose(0, 2, 3, 1))
seen["votes"] = votes.tolist()
seen["has_channels_last"] = agree((maps.transpose(0, 2, 3, 1), votes), last)
print("RESULT", json.dumps(seen))
