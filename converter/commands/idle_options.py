"""Options that can do nothing beside the others that were given. None passes in silence."""

from __future__ import annotations

from ..common.remarks import Code, Remark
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
_SAMPLES = ("text", "image", "audio")
_OF_THE_PROOF = ("rtol", "atol", "compute_dtype", "sequence_length", "outputs", *_SAMPLES)
_OF_THE_RECORDING = ("inputs", "input_shape", "seed", "sequence_length", "source_model", *_SAMPLES)


def idle_options(options: Options, runs_forward: bool, runs_models: bool) -> list[Remark]:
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
    else:
        reasons["select_template"] = "there is no template"
    flags = {
        f"--{name.replace('_', '-')}": reasons[name]
        for name in options.changes()
        if name in reasons
    }
    return [
        Remark(Code.IDLE_FLAG, f"{flag} has no effect: {why}.", [flag])
        for flag, why in flags.items()
    ]


def idle_acceptances(options: Options, remarks: list[Remark]) -> list[Remark]:
    """Return a warning for each code of --accept that stopped nothing."""
    used = {remark.code.word for remark in remarks if remark.is_accepted}
    return [
        Remark(
            Code.IDLE_FLAG, f"--accept {code} has no effect: nothing stops with it.", ["--accept"]
        )
        for code in options.accept
        if code not in used
    ]
