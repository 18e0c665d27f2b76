"""States what was inferred as the entries of a pairs file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...common.names import split_leaf
from ...common.records import Json
from ...planning.layers.model import FileModel
from ...planning.links.pairs import Pair, split_address
from ...planning.links.pairs_file import PAIR_DETAILS
from ...planning.links.writing import COMMENT, mapping_text
from .inference import Inference, PairingQuestion

BY_ORDER = "only the order of the layers pairs it"
_PLAIN = Pair("", "", "")


def pairs_text(inference: Inference, source: FileModel, target: FileModel) -> str:
    """Return the text of the pairs file, with each open question as a `doubt` line."""
    has_parts = any(
        side.checkpoint.part_names or side.checkpoint.restore for side in (source, target)
    )
    remarks = dict.fromkeys(inference.by_order, BY_ORDER)
    for question in (*inference.presumed, *inference.questions, *inference.direction_questions):
        prefix = "#presumed: " if question in inference.presumed else ""
        text = "other layers could take its place" if question.is_about_rivals else question.text
        for name in question.targets:  # one doubt must not hide another
            earlier = remarks.get(name, "#")
            if earlier.startswith("#"):
                remarks[name] = prefix + text
            elif not prefix:
                remarks[name] = f"{earlier}; and {text}"
    entries: list[Json] = []
    for pair, remark in _whole_layers([*inference.pairs, *_ties(inference.pairs, target)], remarks):
        details = {
            key: getattr(pair, key)
            for key in PAIR_DETAILS
            if getattr(pair, key) != getattr(_PLAIN, key)
        }
        entries.append({"from": pair.source, "to": pair.target, **details, **_remarked(remark)})
    entries += [{"from": name, "drop": reason} for name, reason in inference.dropped.items()]
    entries += [
        {"from": n, "drop": True, "doubt": "the template has no place for it"}
        for n in inference.left_over
    ]
    lacking = [q for q in inference.unpaired if q.subject.startswith("the template's")]
    entries += [{"doubt": f"{q.subject}: {q.text}{_answers(q)}"} for q in lacking]
    header: Json = {"parts": True} if has_parts else {}
    header.update(source=source.convention.name, target=target.convention.name)
    return mapping_text("infer", header, "pairs", entries, [*source.by_module, *source.values])


def _remarked(remark: str) -> Json:
    """Return an entry's comment or its `doubt` line. A remark that is a comment starts with #."""
    if remark.startswith("#"):
        return {COMMENT: remark[1:]}
    return {"doubt": remark} if remark else {}


def _answers(question: PairingQuestion) -> str:
    return f" ({' or '.join(question.answers)})" if question.answers else ""


def _ties(pairs: list[Pair], target: FileModel) -> Iterator[Pair]:
    """Yield a pair for each second name of a template's layer, so the file stands alone."""
    by_target = {pair.target: pair for pair in pairs}
    for module, first in dict.fromkeys(
        (split_leaf(name)[0], split_leaf(original)[0]) for name, original in target.ties.items()
    ):
        names = target.by_module[first].names if first in target.by_module else {}
        is_whole = names and all(target.convention.join(module, n) in target.ties for n in names)
        if is_whole and first in by_target and module not in by_target:
            yield replace(by_target[first], target=module)


def _whole_layers(pairs: list[Pair], remarks: dict[str, str]) -> Iterator[tuple[Pair, str]]:
    """Yield the pairs, merging the parts of a composite layer that all keep their places."""
    groups: dict[str, list[Pair]] = {}
    counts = Counter(split_address(pair.source)[0] for pair in pairs)
    for pair in pairs:
        groups.setdefault(split_address(pair.target)[0], []).append(pair)
    for target, group in groups.items():
        source, part = split_address(group[0].source)
        is_whole = (
            part
            and "/" not in part
            and counts[source] == len(group)
            and all(
                pair.source == f"{source}[{split_address(pair.target)[1]}]"
                and pair.target not in remarks
                and not pair.flip
                for pair in group
            )
        )
        if is_whole:
            kind = "attention" if part.isalpha() else group[0].kind
            yield replace(group[0], source=source, target=target, kind=kind), ""
        else:
            yield from ((pair, remarks.get(pair.target, "")) for pair in group)
