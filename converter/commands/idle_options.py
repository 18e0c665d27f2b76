"""Options that can do nothing beside the others that were given. None passes in silence."""

from __future__ import annotations

from ..options import Options

_OF_MODELS = (
    "source_model",
    "target_model",
    "inputs",
    "input_shape",
    "seed",
    "device",
    "model_args",
)
_OF_THE_PROOF = ("rtol", "atol", "compute_dtype", "sequence_length")
_OF_THE_RECORDING = ("inputs", "input_shape", "seed", "sequence_length", "source_model")


def idle_options(options: Options, runs_forward: bool, runs_models: bool) -> list[str]:
    """A warning for each. `runs_models` is true where the conversion itself builds a model."""
    reasons = {}
    if not runs_forward:
        names = _OF_THE_PROOF if runs_models else (*_OF_MODELS, *_OF_THE_PROOF)
        reasons = dict.fromkeys(names, "it is for the forward level of --verify")
    if options.reference and not runs_models:
        reasons.update(dict.fromkeys(_OF_THE_RECORDING, "the reference holds the source's run"))
    if not options.dtype and not options.like and not runs_models:
        reasons["allow_overflow"] = "nothing is cast without --dtype"
    if options.like:
        reasons["layout"] = "the template decides the layout"
    return [
        f"--{name.replace('_', '-')} has no effect: {reasons[name]}."
        for name in options.changes()
        if name in reasons
    ]
