"""Pairs of real models for `--like`, each judged by forward parity."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import converter
from converter.checkpoint.weights import open_weights
from converter.live_models.live_model import Side
from converter.planning.planner import make_plan
from converter.planning.request import Inputs, MappingChoice, Request, Target
from support.frameworks import run_script

CODE = Path(__file__).parents[1] / "integration" / "ports"
FILES = {
    "torch": "torch",
    "oneflow": "torch",
    "paddle": "paddle",
    "tensorflow": "keras",
    "mindspore": "mindspore",
}
SUFFIXES = {
    "torch": ".pt",
    "oneflow": "",
    "paddle": ".pdparams",
    "tensorflow": ".weights.h5",
    "mindspore": ".ckpt",
}
# Channels first. Whole numbers are fed where a model starts with an embedding.
SHAPES = {
    "mlp": (2, 6),
    "cnn": (2, 3, 8, 8),
    "unet": (2, 3, 8, 8),
    "tagger": (2, 8),
    "gru_tagger": (2, 8),
    "transformer": (2, 8),
    "encoder": (2, 8),
    "gan": (2, 6),
    "inception": (2, 3, 8, 8),
    "separable": (2, 1, 8, 8),
    "autoencoder": (2, 6),
    "towers": (2, 6),
}
IN_KERAS = [
    "mlp",
    "cnn",
    "unet",
    "tagger",
    "gru_tagger",
    "encoder",
    "gan",
    "separable",
    "autoencoder",
]
OWN = [
    *((model, "torch", "paddle") for model in SHAPES),
    *((model, "torch", "tensorflow") for model in IN_KERAS),
    *((model, "paddle", "torch") for model in ("unet", "tagger", "transformer", "encoder")),
    *((model, "tensorflow", "torch") for model in ("cnn", "tagger", "encoder")),
    *((model, "paddle", "oneflow") for model in ("gan", "transformer")),
    *((model, "torch", "mindspore") for model in ("mlp", "cnn")),
    ("gru_tagger", "tensorflow", "paddle"),
    ("nested_encoder", "torch", "tensorflow"),
]
REGISTRY = [
    *(
        (f"{name}.base", "paddle", "paddlenlp")
        for name in ("bert", "albert", "electra", "roberta", "distilbert", "gpt2", "t5")
    ),
    ("llama.causal_lm", "paddle", "paddlenlp"),
    ("resnet.classification", "paddle", "paddle"),
    ("resnet.classification", "oneflow", "flowvision"),
    ("resnet.classification", "mindspore", "mindcv"),
    ("resnet+transformers.classification", "torch", "torchvision"),
    ("mobilenet_v2.base", "paddle", "paddle"),
    ("mobilenet_v2.base", "oneflow", "flowvision"),
]


def reference(model, framework):
    return f"{CODE}/in_{FILES[framework]}.py:{model}"


def path(folder, model, framework, state):
    return folder / f"{model}-{framework}-{state}{SUFFIXES[framework]}"


def _save(folder, jobs):
    def run(framework):
        (listing := folder / f"{framework}.json").write_text(
            json.dumps(jobs[framework], default=str)
        )
        run_script(framework, "save_models.py", framework, listing)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, jobs))


def save_own(folder):
    jobs = {}
    for model, framework in {(case[0], framework) for case in OWN for framework in case[1:]}:
        spec = {"model": reference(model, framework), "arguments": {}, "optional_arguments": {}}
        states = {state: path(folder, model, framework, state) for state in ("fresh", "trained")}
        jobs.setdefault(framework, []).append({"spec": spec, **states})
    _save(folder, {framework: sorted(own, key=str) for framework, own in jobs.items()})


def save_registrys(folder, models):
    """The registry only says how to build each library's model. The library saves it."""
    jobs = {}
    for model, framework, layout in REGISTRY:
        source = Inputs(open_weights(str(models / model)))
        plan = make_plan(source, Target(framework), Request(MappingChoice(layout=layout)))
        spec = Side("target", plan, None, framework, {}).spec
        jobs.setdefault(framework, []).append(
            {"spec": spec, "fresh": path(folder, model, framework, "fresh")}
        )
    _save(folder, jobs)


def models_of(model, source, target):
    shape = SHAPES[model.removeprefix("nested_")]
    shape = (shape[0], *shape[2:], shape[1]) if source == "tensorflow" and len(shape) > 2 else shape
    return {
        "source_model": reference(model, source),
        "target_model": reference(model, target),
        "input_shape": "x".join(map(str, shape)),
    }


def _outcome(source, output, template, checking, **flags):
    verdict = "right"
    try:
        converter.convert(source, output, like=template, force=True, **flags)
    except converter.MappingError as error:
        if [remark["code"] for remark in error.remarks] != ["paired-by-order"]:
            return "asked", str(error)
        converter.convert(
            source, output, like=template, force=True, accept="paired-by-order", **flags
        )
        verdict = "by order"
    report = converter.verify(source, output, "forward", **checking)
    return verdict if report else "wrong", str(report)


def port_own(folder, model, source, target, with_models=False):
    """(right, by order, asked or wrong; why). "by order" is right once that is accepted.

    The check is given the models only after the conversion.
    """
    trained, template = path(folder, model, source, "trained"), path(folder, model, target, "fresh")
    models = models_of(model, source, target)
    output = path(folder, model, target, f"from-{source}")
    return _outcome(
        trained, output, template, {**models, "like": template}, **(models if with_models else {})
    )


def port_registrys(folder, models, model, framework, layout):
    template, output = (path(folder, model, framework, state) for state in ("fresh", "ported"))
    return _outcome(models / model, output, template, {"layout": layout}, mapping="none")
