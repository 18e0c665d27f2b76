"""Options: the settings that change what a model computes, and that no shape shows.

An architecture lists its options with their usual values. A layout lists those that its library's
model obeys, and how its config spells them. An option that a layout leaves out has only its usual
value there.
"""

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from ..common.names import matches
from ..common.questions import question
from ..common.records import Config, Json
from ..common.remarks import Code, Remark
from ..common.text import flag
from . import catalogue, documents
from .layouts import Variant
from .libraries import library_of
from .sections import Section
from .settings import Settings

ABSENT: Any = object()
_OWN_CODE = "auto_map"  # it names a repository's own classes, which may read any key


@cache
def config_words() -> Section:
    """What configs of any model commonly say, from `_config.yaml`."""
    return documents.load(os.path.join(documents.BUILT_IN, "conventions", "_config.yaml"))


def lookup(config: Any, key: str) -> Any:
    """ABSENT where there is no such key, which is not the same as null."""
    for level in key.split("."):
        config = config.get(level, ABSENT) if isinstance(config, Mapping) else ABSENT
    return config


def store(config: Json, key: str, value: Any) -> None:
    """Set a dotted key."""
    outer, _, inner = key.partition(".")
    if inner:  # a copy, since the source's config holds the same dict
        nested = config.get(outer)
        config[outer] = dict(nested) if isinstance(nested, dict) else {}
        store(config[outer], inner, value)
    else:
        config[outer] = value


def _entry(found: Any) -> Mapping[str, Any]:
    return found if isinstance(found, Mapping) else {"usual": found}


class ModelOption(NamedTuple):
    """One option, as one layout has it."""

    name: str
    common: Mapping[str, Any]  # the architecture's entry
    in_layout: Mapping[str, Any] | None  # the layout's, if its model obeys the option
    settings: Settings

    def _worked_out(self, value: Any, known: Config) -> Any:
        is_formula = isinstance(value, str) and value.startswith("=")
        return self.settings.evaluate(value[1:], **known) if is_formula else value

    def usual(self, known: Config) -> Any:
        """Its value in most models of the family."""
        return self._worked_out(self.common.get("usual"), known)

    def default(self, known: Config) -> Any:
        """What the layout's library takes where its config is silent."""
        if self.in_layout and "default" in self.in_layout:
            return self._worked_out(self.in_layout["default"], known)
        return self.usual(known)

    @property
    def common_keys(self) -> list[str]:
        """The config's keys for it, in the common dialect."""
        return list(self.common.get("keys", [self.name]))

    def keys(self, known: Config) -> list[str]:
        """The config's keys for it, in the layout's own dialect."""
        if self.in_layout and "spelled" in self.in_layout:
            return [key for entries in self.in_layout["spelled"].values() for key in entries]
        if self.in_layout and "key" in self.in_layout:
            return [self._worked_out(self.in_layout["key"], known)]
        return self.common_keys

    def stated(self, config: Config, known: Config) -> Any:
        """What the layout's library reads in `config`; ABSENT if nothing."""
        spelled = (self.in_layout or {}).get("spelled", {})
        for value, entries in spelled.items():
            if all(lookup(config, key) == word for key, word in entries.items()):
                return value
        if spelled:  # a value that only this library has, under a key of its own
            library_keys = (key for key in self.keys(known) if key not in self.common_keys)
            return next(
                (
                    v
                    for key in library_keys
                    if (v := lookup(config, key)) not in (None, False, ABSENT)
                ),
                ABSENT,
            )
        return _first(config, self.keys(known))

    def matters(self, known: Config) -> bool:
        """Whether it changes anything, given the other options."""
        return bool(self.settings.evaluate(self.common.get("matters_if", True), **known))

    @property
    def is_implied(self) -> bool:
        """Whether the library reads no key for it, and works it out from other settings."""
        only = (self.in_layout or {}).get("only", ())
        return len(only) == 1 and str(only[0]).startswith("=")

    @property
    def advice(self) -> str:
        """What the layout advises where another library cannot express its value, if anything."""
        return str((self.in_layout or {}).get("advice", ""))

    def is_free(self, known: Config) -> bool:
        """Return whether a config could have given it another value that changes the model."""
        if self.in_layout is None or self.is_implied:
            return False
        return self.matters(known) or (
            self.common.get("nullable", False) and self.default(known) is not None
        )

    def can_be(self, value: Any, known: Config) -> bool:
        """Whether the layout's model can compute with this value."""
        if not self.matters(known):
            return True
        if self.in_layout is None:
            return bool(value == self.usual(known))
        if "spelled" in self.in_layout:
            return value == self.usual(known) or str(value) in self.in_layout["spelled"]
        allowed = [
            self._worked_out(choice, known) for choice in self.in_layout.get("only", [value])
        ]
        return value in allowed

    def to_write(self, known: Config) -> Any:
        """The value that `known` has, or what the library needs in place of a null."""
        if known[self.name] is None and self.in_layout:
            return self._worked_out(self.in_layout.get("for_null"), known)
        return known[self.name]

    def write(self, config: Json, known: Config) -> None:
        """Make a config say the value that `known` has."""
        value = self.to_write(known)
        if (
            "only" in (self.in_layout or {})
            and not self.is_implied
            and not self.can_be(value, known)
        ):
            value = self.default(known)  # the library would reject a config that says otherwise
        if self.in_layout is None and self.common.get("matters_if") is False:
            return  # it is read only for the sake of other options
        if spelled := (self.in_layout or {}).get("spelled", {}):
            entries = dict(spelled.get(str(value), {}))
        else:
            is_needed = self.read(config, known) != value
            entries = {self.keys(known)[0]: value} if is_needed else {}
        # No other spelling may be left to say otherwise.
        stale = [key for key in self.common_keys if lookup(config, key) not in (ABSENT, value)]
        for key, word in {**dict.fromkeys(stale, value), **entries}.items():
            store(config, key, word)

    def read(self, config: Config, known: Config) -> Any:
        """The value that the layout's library takes from a config."""
        stated = self.stated(config, known)
        is_unset = stated is ABSENT or (stated is None and not self.common.get("nullable"))
        return self.default(known) if is_unset else stated


def _first(config: Config, keys: list[str]) -> Any:
    return next((found for key in keys if (found := lookup(config, key)) is not ABSENT), ABSENT)


def options_of(variant: Variant, settings: Settings) -> Iterator[ModelOption]:
    """A layout that says nothing of options is trusted to obey them all."""
    table = variant.document.get("options")
    for name, common in variant.architecture.options.items():
        in_layout: Any = table.get(name) if table is not None else "any"
        yield ModelOption(name, _entry(common), {} if in_layout == "any" else in_layout, settings)


def of_source(variant: Variant, config: Config, settings: Settings) -> Json:
    """The config beside a source may be in the common dialect, and not in its library's."""
    known: Json = {}
    for option in options_of(variant, settings):
        if option.name in settings.given:
            given = settings.given[option.name]
            known[option.name] = None if str(given).lower() in ("none", "null") else given
        elif not config or (
            option.in_layout is None and _are_unread(option.common_keys, variant, config)
        ):
            known[option.name] = option.usual(known)
        elif (
            option.stated(config, known) is ABSENT
            and _first(config, option.common_keys) is not ABSENT
        ):
            known[option.name] = option._replace(in_layout={}).read(config, known)
        else:
            known[option.name] = option.read(config, known)
    return known


def _are_unread(keys: list[str], variant: Variant, config: Config) -> bool:
    """Return whether the catalogue shows that the source's library reads none of these keys."""
    if all(lookup(config, key) is ABSENT for key in keys):
        return False
    if any(key in config_words()["once_read"] for key in keys):
        return False  # the model may have been trained with a release that read it
    read = _keys_read(variant, config) if _is_of_transformers(variant) else None
    return read is not None and read.isdisjoint(key.partition(".")[0] for key in keys)


def _is_of_transformers(variant: Variant) -> bool:
    library = library_of(variant)
    return bool(library and library.name == "transformers")


def _keys_read(variant: Variant, config: Config) -> frozenset[str] | None:
    """Return the keys that the code of a config's model reads, or None if that is not known."""
    writers = [key for key in config if key.endswith("_version")]
    is_known = _is_of_transformers(variant) or writers == ["transformers_version"]
    if not is_known or config.get(_OWN_CODE):
        return None
    return catalogue.keys_read(config.get("model_type"))


def is_harmless(key: str, value: Any) -> bool:
    """Whether an entry of a config is known to change nothing that a model computes."""
    is_unset = value is None or value in ({}, [])
    return is_unset or any(fnmatchcase(key, glob) for glob in config_words()["harmless"])


def unknown_keys(variant: Variant, config: Config, settings: Settings, known: Config) -> list[str]:
    """Keys of which nobody has said what they do."""
    architecture = variant.architecture.document
    if "options" not in architecture:
        return []
    keys = {*architecture.section("config_keys"), *architecture.get("harmless", ())}
    for section in ("reads_config", "config", "harmless"):
        keys.update(variant.document.get(section, ()))
    for key, pattern in architecture.section("plain_names").items():
        if re.fullmatch(pattern, str(config.get(key))):
            keys.add(key)
    for option in options_of(variant, settings):
        keys.update(option.common_keys, option.keys(known))
    towers = {f"{key}." for key, value in architecture.section("config").items() if value == {}}
    unknown = [key for key in _unknown_below(config, "", keys, towers) if key != _OWN_CODE]
    if unknown and (read := _keys_read(variant, config)) is not None:
        return [key for key in unknown if _outermost(key, towers) in read]
    return unknown


def _outermost(key: str, towers: set[str]) -> str:
    """Return the first level of a dotted key, within its tower's config if it is in one."""
    tower = next((tower for tower in towers if key.startswith(tower)), "")
    return key.removeprefix(tower).partition(".")[0]


def _unknown_below(config: Config, start: str, keys: set[str], towers: set[str]) -> Iterator[str]:
    """A tower has a whole config of its own, whose keys mean what they do at the top."""
    for key, value in config.items():
        name = f"{start}{key}"
        if isinstance(value, Mapping) and any(key.startswith(f"{name}.") for key in keys):
            yield from _unknown_below(value, f"{name}.", keys, towers)
        elif name not in keys and not is_harmless(key if start in towers else name, value):
            yield name


def about_unknown_keys(keys: list[str], whose: str, trusted: tuple[str, ...]) -> list[Remark]:
    """A remark on the keys that --harmless does not name, if there are any."""
    if not (keys := [key for key in keys if not any(matches(key, glob) for glob in trusted)]):
        return []
    text = (
        f"{whose} has {', '.join(keys[:8])}, which may change what the model computes, and which "
        "the other library is not known to read."
    )
    answers = [flag("harmless", key) for key in keys]
    asked = [
        question(key, "it may change what the model computes", [answer])
        for key, answer in zip(keys, answers)
    ]
    remedy = f"For a key that changes nothing, pass {' '.join(answers[:8])}"
    return [Remark(Code.UNKNOWN_SETTING, text, keys, remedy, asked)]
