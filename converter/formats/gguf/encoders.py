"""What llama.cpp must know of an embedding model or a classifier, beside its sizes."""

from collections.abc import Mapping
from typing import Any

from ...common.records import Config
from ...common.remarks import Code, Remark
from ..checkpoint import Checkpoint
from ..preparation import pooling_in
from .header import ARRAY, BOOL, STRING, UINT32, MetadataEntry
from .vocabulary import PREFIX

_POOLINGS = {"none": 0, "mean": 1, "cls": 2, "last": 3, "rank": 4}
_POOLING, _LABELS = "bert.pooling_type", "bert.classifier.output_labels"
_NORMALISES = "weightferry.normalises"  # llama.cpp leaves that to a flag


def metadata_of(
    source: Checkpoint, model: Config, remarks: list[Remark]
) -> dict[str, MetadataEntry]:
    """Return the pooling, and a classifier's labels."""
    entries = {
        "bert.attention.causal": MetadataEntry(False, BOOL),
        f"{PREFIX}token_type_count": MetadataEntry(model["token_types"], UINT32),
    }
    mode = "none"
    if model["head"] == "classification":
        named = source.config.get("id2label")
        named = named if isinstance(named, dict) else {}
        labels = [str(named.get(str(n), f"LABEL_{n}")) for n in range(model["labels"])]
        entries[_LABELS], mode = MetadataEntry(labels, ARRAY, STRING), "rank"
    elif pooling := pooling_in(source.own_file):
        entries[_NORMALISES] = MetadataEntry(pooling.normalises, BOOL)
        if pooling.mode in _POOLINGS:
            mode = pooling.mode
        else:
            text = "llama.cpp cannot pool the model's outputs as the source does."
            remedy = "Take each token's vector from llama.cpp, and pool them yourself."
            remarks.append(Remark(Code.LOST_SETTING, text, ["modules.json"], remedy))
    return {**entries, _POOLING: MetadataEntry(_POOLINGS[mode], UINT32)}


def command_for(metadata: Mapping[str, Any]) -> str:
    """Return the command that gives a text's vector or its scores."""
    start = "llama-embedding -m {path}" + (
        "" if metadata.get(_NORMALISES) else " --embd-normalize -1"
    )
    if len(metadata.get(_LABELS, ())) == 1:
        return f"{start} --cls-separator '|' -p 'What is a ferry?|A ferry is a boat.'"
    return f"{start} -p 'A ferry is a boat.'"
