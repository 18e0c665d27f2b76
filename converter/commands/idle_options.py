"""Options that can do nothing beside the others that were given. None passes in silence."""

from ..common.remarks import Code, Remark
from ..options import Options, Trait, as_flag, names_with


def idle_options(options: Options, runs_forward: bool, runs_models: bool) -> list[Remark]:
    """Return a warning for each option that has no effect beside the others."""
    reasons = {}
    if not runs_forward:
        names = names_with(Trait.PROOF if runs_models else Trait.MODEL | Trait.PROOF)
        reasons = dict.fromkeys(names, "it is for the forward level of --verify")
    if options.reference and not runs_models:
        reasons |= dict.fromkeys(names_with(Trait.RECORDED), "the reference holds the source's run")
    if not options.dtype and not options.like and not runs_models:
        reasons["allow_overflow"] = "nothing is cast without --dtype"
    if options.like:
        reasons["layout"] = "the template decides the layout"
    else:
        reasons["select_template"] = "there is no template"
    return [
        Remark(Code.IDLE_FLAG, f"{as_flag(name)} has no effect: {reasons[name]}.", [as_flag(name)])
        for name in options.changes()
        if name in reasons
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
