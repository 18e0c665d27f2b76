"""The keys of architecture and layout files as typed fields. The schema says what each means."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from ..common.records import Config, Json
from .sections import Section

Texts: TypeAlias = Mapping[str, str]
_Fields = TypeVar("_Fields", "ArchitectureFields", "LayoutFields")


class ArchitectureFields(NamedTuple):
    """What an architecture's file declares, besides its modules, heads, ties and options."""

    about: str = ""
    absorbs: Texts = {}
    config: Config = {}
    config_keys: Texts = {}
    formulas: Config = {}
    harmless: Sequence[str] = ()
    has_relatives: bool = False
    holds_if: str | bool = True
    inputs: Config = {}
    partial_when: Texts = {}
    per_block: Sequence[str] = ()
    plain_names: Texts = {}
    ragged: Sequence[str] | None = None
    required: Sequence[str] = ()
    sparse: bool = False
    trial: Config = {}
    trial_config: Config = {}
    typical: str | bool = True


class LayoutFields(NamedTuple):
    """What a layout's file declares, besides the names of its tensors."""

    # Reading and writing tensors
    always: Sequence[str] = ()
    assumes_zero: Sequence[str] = ()
    buffers: Mapping[str, Config] = {}
    default_for: Sequence[str] | None = None
    folds: Texts = {}
    ignore: Texts = {}
    lacks: Sequence[str] = ()
    numbered: Mapping[str, Sequence[str]] = {}
    partial_when: Texts = {}
    prefixes: Sequence[str] = ()
    rank_count: str = ""
    ranks: Config = {}
    unties_when: str | bool = False
    wrappers: Sequence[str] = ()
    # The config and the folder
    adjustments: Mapping[str, Sequence[str]] = {}
    agreement: Sequence[str] = ()
    config: Config = {}
    embedder: str = ""
    exact_at: str = ""
    harmless: Sequence[str] = ()
    no_parity_when: Texts = {}
    reads_config: Texts = {}
    resized_to: str = ""
    sets: Config = {}
    writes_config: bool = False
    # Building and running the library's model
    arguments: Config = {}
    attributes: Config = {}
    backbone: str = ""
    builds_if: str | bool = True
    call: Json = {}
    channels_last: bool | None = None
    config_class: str = ""
    converts_on_load: bool = False
    feeds: Config = {}
    load_names: Texts = {}
    load_transposed: Sequence[str] = ()
    loads_into: str | None = None
    mask: str = ""
    may_lack: Sequence[str] = ()
    may_skip: Sequence[str] = ()
    model: str = ""
    output_names: Texts = {}
    outputs: int | None = None
    runs_in: str = ""
    setup: str | None = None
    stand_ins: Sequence[str] = ()
    unpaired: Sequence[str] = ()


def fields_of(kind: type[_Fields], document: Section) -> _Fields:
    """Return the fields of a file that the schema has validated."""
    return kind(**{key: document[key] for key in kind._fields if document.get(key) is not None})
