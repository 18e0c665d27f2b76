"""`FRAMEWORK JOBS.json`: trains one model 5 steps and saves it, or resumes it for 5 more."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

name = sys.argv[1]
library = importlib.import_module(name)
nn, is_paddle = library.nn, name == "paddle"
tensor = library.to_tensor if is_paddle else library.tensor
random = np.random.default_rng(0)
X, Y = (tensor(random.standard_normal(shape, "f4")) for shape in ((16, 6), (16, 3)))


def build():
    """Paddle's copy has other names, another order, and q, k and v apart."""
    model = (nn.Layer if is_paddle else nn.Module)()
    if is_paddle:
        model.head, model.value, model.key, model.query = (
            nn.Linear(8, 3),
            *(nn.Linear(8, 8) for _ in range(3)),
        )
        model.stem, model.norm, model.hidden = (
            nn.Linear(6, 8, bias_attr=False),
            nn.BatchNorm1D(8),
            nn.Linear(8, 8),
        )
    else:
        model.fc1, model.bn, model.fc2 = (
            nn.Linear(6, 8, bias=False),
            nn.BatchNorm1d(8),
            nn.Linear(8, 8),
        )
        model.qkv, model.out = nn.Linear(8, 24), nn.Linear(8, 3)
    return model


def predict(model):
    if is_paddle:
        x = model.hidden(model.norm(model.stem(X))).tanh()
        return model.head(model.query(x) * model.key(x).tanh() + model.value(x))
    q, k, v = model.qkv(model.fc2(model.bn(model.fc1(X))).tanh()).chunk(3, -1)
    return model.out(q * k.tanh() + v)


def optimise(model, kind):
    if is_paddle:
        rate = library.optimizer.lr.StepDecay(0.02, 3, 0.5)
        own = {"Momentum": {"momentum": 0.9}, "Adam": {}, "AdamW": {"weight_decay": 0.1}}
        kind = kind.replace("SGD", "Momentum")
        return getattr(library.optimizer, kind)(
            rate, parameters=model.parameters(), **own[kind]
        ), rate
    own = {"SGD": {"momentum": 0.9}, "Adam": {}, "AdamW": {"weight_decay": 0.1}}
    optimizer = getattr(library.optim, kind)(model.parameters(), lr=0.02, **own[kind])
    return optimizer, library.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)


def train(model, optimizer, scheduler):
    losses = []
    for _ in range(5):
        (loss := ((predict(model) - Y) ** 2).mean()).backward()
        optimizer.step()
        scheduler.step()
        optimizer.clear_grad() if is_paddle else optimizer.zero_grad()
        losses.append(float(loss.detach().numpy()))
    return losses


def run(job):
    model = build()
    optimizer, scheduler = optimise(model, job["kind"])
    path, epoch = job["path"], None
    stem = path.removesuffix(".pdparams")
    if job["action"] == "start":
        library.save(model.state_dict(), job["fresh"])
        train(model, optimizer, scheduler)
        if is_paddle:
            for suffix, state in (
                ("params", model.state_dict()),
                ("opt", optimizer.state_dict()),
                ("states", {"epoch": 5}),
            ):
                library.save(state, f"{stem}.pd{suffix}")
        else:
            parts = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
            library.save(
                {"epoch": 5, **{key: part.state_dict() for key, part in parts.items()}}, path
            )
    elif is_paddle:
        assert model.set_state_dict(library.load(path)) == ([], [])
        state, epoch = library.load(f"{stem}.pdopt"), library.load(f"{stem}.pdstates")["epoch"]
        optimizer.set_state_dict(state) if job["action"] == "resume" else scheduler.set_state_dict(
            state["LR_Scheduler"]
        )
    else:
        state = library.load(path)
        model.load_state_dict(state["model"])
        scheduler.load_state_dict(state["scheduler"])
        optimizer.param_groups[0]["lr"], epoch = scheduler.get_last_lr()[0], state["epoch"]
        if job["action"] == "resume":
            optimizer.load_state_dict(state["optimizer"])
    losses = train(model, optimizer, scheduler)
    weights = np.sort(
        np.concatenate(
            [p.detach().numpy().ravel() for n, p in model.named_parameters() if "._" not in n]
        )
    )
    return {
        "losses": losses,
        "weights": weights.tolist(),
        "prediction": predict(model).detach().numpy().tolist(),
        "epoch": epoch,
    }


results = []
for job in json.loads(Path(sys.argv[2]).read_text()):
    if is_paddle:
        with library.utils.unique_name.guard():  # as in a process of its own
            results.append(run(job))
    else:
        results.append(run(job))
print("RESULT", json.dumps(results))
