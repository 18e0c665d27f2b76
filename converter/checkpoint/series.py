"""Tells the saves of one training run by their names, and puts them in the order of their steps."""

import re
from collections.abc import Iterable

# Compiled on first use, since most sources are no run.
_NUMBER = r"(\d+(?:\.\d+)?(?:e-\d+)?)"
_PARALLEL_PARTS = r"(?i)rank|consolidated|shard|part|fold|seed|layer"
_STEPS = r"(?:epochs?|ep|e|steps?|iters?|iterations?|it|updates?|batch|round)"
_STEP_BEFORE = rf"(?<![a-z])(?:{_STEPS}|checkpoint|ckpt|chkpt|save|snapshot)[-_=. ]?$"
_STEP_AFTER = rf"[-_ ]?{_STEPS}(?![a-z])"
# Words that make the numbers after them a score, a setting or another experiment.
_OTHER_BEFORE = (
    r"(?:loss|acc|accuracy|error|err|score|metric|reward|best|val|test|top|(?<![a-z])(?:map|ap|auc"
    r"|f|m?iou|dice|psnr|ssim|fid|bleu|rouge|[wc]er|ppl|mae|r?mse|lr|wd|bs|dim|size|width|depth"
    r"|run|trial|exp|task|client|agent))[-_=.: @\d]*$"
)
_MODEL_BEFORE = r"(?:^|[^a-z])(?:model|weights|params|net|state|v|)$"


def among(names: Iterable[str]) -> list[list[str]]:
    """Return each group of names that differ only in their numbers."""
    groups: dict[str, list[str]] = {}
    for name in names:
        if not re.search(_PARALLEL_PARTS, name):
            groups.setdefault(re.sub(_NUMBER, "#", name), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def names_a_step(name: str) -> bool:
    """Return whether a word such as `epoch` stands before one of a name's numbers."""
    return any(re.search(_STEP_BEFORE, text) for text in re.split(_NUMBER, name.lower())[:-1:2])


def by_step(names: list[str]) -> list[str] | None:
    """Return one group's names from first to last, or None if their numbers do not count steps.

    In `epoch=3-val_loss=0.45.pt`, the 3 counts. In `val_loss=0.45.pt` and `resnet50.pt`, none does.
    """
    pieces = {name: re.split(_NUMBER, name.lower()) for name in names}
    first = pieces[names[0]]
    named, plain = [], []
    for at in range(1, len(first), 2):
        numbers = {split[at] for split in pieces.values()}
        before, after = "".join(first[:at]), first[at + 1]
        if len(numbers) == 1:
            continue
        if re.search(_STEP_BEFORE, before):
            named.append(at)
        elif re.search(_OTHER_BEFORE, before) or not all(map(str.isdecimal, numbers)):
            continue
        elif re.match(_STEP_AFTER, after):
            named.append(at)
        elif re.search(_MODEL_BEFORE, before) and not after[:1].isalpha():
            plain.append(at)
    steps = {name: [float(split[at]) for at in named or plain] for name, split in pieces.items()}
    *_, earlier, latest = in_order = sorted(names, key=steps.__getitem__)
    return in_order if steps[earlier] != steps[latest] else None
