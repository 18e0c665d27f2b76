"""Options: the settings that change what a model computes, and that no shape shows.

An architecture lists its options with their usual values. A layout lists those that its library's
model obeys, and how its config spells them. An option that a layout leaves out has only its usual
value there.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.names import matches
from . import files
from .layouts import Variant
from .settings import Settings

if TYPE_CHECKING:
    from .flags import Flags
    from .recognition import Match

Config = Mapping[str, Any]
ABSENT: Any = object()


@cache
def vocabulary() -> files.Section:
    return files.load(os.path.join(files.BUILT_IN, "conventions", "_config.yaml"))


def lookup(config: Any, key: str) -> Any:
    """ABSENT where there is no such key, which is not the same as null."""
    for level in key.split("."):
        config = config.get(level, ABSENT) if isinstance(config, Mapping) else ABSENT
    return config


def store(config: dict[str, Any], key: str, value: Any) -> None:
    outer, _, inner = key.partition(".")
    if inner:  # a copy, since the source's config holds the same dict
        config[outer] = dict(own) if isinstance(own := config.get(outer), dict) else {}
        store(config[outer], inner, value)
    else:
        config[outer] = value


def _entry(found: Any) -> Mapping[str, Any]:
    return found if isinstance(found, Mapping) else {"usual": found}


class Option(NamedTuple):
    """One option, as one layout has it."""

    name: str
    common: Mapping[str, Any]  # the architecture's entry
    own: Mapping[str, Any] | None  # the layout's, if its model obeys the option
    settings: Settings

    def _worked_out(self, value: Any, known: Config) -> Any:
        is_formula = isinstance(value, str) and value.startswith("=")
        return self.settings.evaluate(value[1:], **known) if is_formula else value

    def usual(self, known: Config) -> Any:
        return self._worked_out(self.common.get("usual"), known)

    def default(self, known: Config) -> Any:
        """What the layout's library takes where its config is silent."""
        if self.own and "default" in self.own:
            return self._worked_out(self.own["default"], known)
        return self.usual(known)

    @property
    def common_keys(self) -> list[str]:
        return list(self.common.get("keys", [self.name]))

    def keys(self, known: Config) -> list[str]:
        if self.own and "spelled" in self.own:
            return [key for entries in self.own["spelled"].values() for key in entries]
        if self.own and "key" in self.own:
            return [self._worked_out(self.own["key"], known)]
        return self.common_keys

    def stated(self, config: Config, known: Config) -> Any:
        """What the layout's library reads in `config`; ABSENT if nothing."""
        spelled = (self.own or {}).get("spelled", {})
        for value, entries in spelled.items():
            if all(lookup(config, key) == word for key, word in entries.items()):
                return value
        if spelled:  # a value that only this library has, under a key of its own
            own = (key for key in self.keys(known) if key not in self.common_keys)
            return next(
                (v for key in own if (v := lookup(config, key)) not in (None, False, ABSENT)),
                ABSENT,
            )
        return _first(config, self.keys(known))

    def matters(self, known: Config) -> bool:
        return bool(self.settings.evaluate(self.common.get("matters_if", True), **known))

    @property
    def is_implied(self) -> bool:
        """Whether the library reads no key for it, and works it out from other settings."""
        only = (self.own or {}).get("only", ())
        return len(only) == 1 and str(only[0]).startswith("=")

    def can_be(self, value: Any, known: Config) -> bool:
        if not self.matters(known):
            return True
        if self.own is None:
            return bool(value == self.usual(known))
        if "spelled" in self.own:
            return value == self.usual(known) or str(value) in self.own["spelled"]
        allowed = [self._worked_out(own, known) for own in self.own.get("only", [value])]
        return value in allowed

    def write(self, config: dict[str, Any], known: Config) -> None:
        value = known[self.name]
        if self.own is None and self.common.get("matters_if") is False:
            return  # it is read only for the sake of other options
        if spelled := (self.own or {}).get("spelled", {}):
            entries = dict(spelled.get(str(value), {}))
        else:
            is_needed = self.read(config, known) != value
            entries = {self.keys(known)[0]: value} if is_needed else {}
        # No other spelling may be left to say otherwise.
        stale = [key for key in self.common_keys if lookup(config, key) not in (ABSENT, value)]
        for key, word in {**dict.fromkeys(stale, value), **entries}.items():
            store(config, key, word)

    def read(self, config: Config, known: Config) -> Any:
        stated = self.stated(config, known)
        is_unset = stated is ABSENT or (stated is None and not self.common.get("nullable"))
        return self.default(known) if is_unset else stated


def _first(config: Config, keys: list[str]) -> Any:
    return next((found for key in keys if (found := lookup(config, key)) is not ABSENT), ABSENT)


def options_of(variant: Variant, settings: Settings) -> Iterator[Option]:
    """A layout that says nothing of options is trusted to obey them all."""
    table = variant.document.get("options")
    for name, common in variant.architecture.options.items():
        own: Any = table.get(name) if table is not None else "any"
        yield Option(name, _entry(common), {} if own == "any" else own, settings)


def of_source(variant: Variant, config: Config, settings: Settings) -> dict[str, Any]:
    """The config beside a source may be in the common dialect, and not in its library's."""
    known: dict[str, Any] = {}
    for option in options_of(variant, settings):
        if option.name in settings.given:
            given = settings.given[option.name]
            known[option.name] = None if str(given).lower() in ("none", "null") else given
        elif not config:
            known[option.name] = option.usual(known)
        elif (
            option.stated(config, known) is ABSENT
            and _first(config, option.common_keys) is not ABSENT
        ):
            known[option.name] = option._replace(own={}).read(config, known)
        else:
            known[option.name] = option.read(config, known)
    return known


def is_harmless(key: str, value: Any) -> bool:
    is_unset = value is None or value in ({}, [])
    return is_unset or any(fnmatchcase(key, glob) for glob in vocabulary()["harmless"])


def unknown_keys(variant: Variant, config: Config, settings: Settings, known: Config) -> list[str]:
    """Keys of which nobody has said what they do."""
    architecture = variant.architecture.document
    if "options" not in architecture:
        return []
    keys = {*architecture.section("config_keys"), *architecture.get("harmless", ())}
    for section in ("reads_config", "config", "harmless"):
        keys.update(variant.document.get(section, ()))
    for key, pattern in architecture.section("plain_names").items():
        keys.update([key] if re.fullmatch(pattern, str(config.get(key))) else [])
    for option in options_of(variant, settings):
        keys.update(option.common_keys, option.keys(known))
    parents = {key.partition(".")[0] for key in keys if "." in key}
    found = []
    for key, value in config.items():
        entries = {key: value}
        if key in parents and isinstance(value, Mapping):
            entries = {f"{key}.{inner}": own for inner, own in value.items()}
        found += [n for n, own in entries.items() if n not in keys and not is_harmless(n, own)]
    return found


def about_unknown_keys(keys: list[str], whose: str, trusted: tuple[str, ...]) -> list[str]:
    if not (keys := [key for key in keys if not any(matches(key, glob) for glob in trusted)]):
        return []
    flags = " ".join(f"--harmless {shlex.quote(key)}" for key in keys[:8])
    return [
        f"{whose} has {', '.join(keys[:8])}, which may change what the model computes, and which "
        f"the other library is not known to read. If not, pass {flags}"
    ]


def obstacles(match: Match, target: Variant, known: Config, flags: Flags) -> list[str]:
    """Why the target's model may not compute what the source's does."""
    source, settings, reasons = match.variant, match.settings, []
    if match.foreign:
        reasons.append(
            f"The config names the type '{match.foreign:.60}', which has not been judged to "
            f"compute what {source.architecture.name} does."
        )
    libraries = [(v.layout.document.get("model"), v.choices) for v in (source, target)]
    if libraries[0] == libraries[1] and (libraries[0][0] or source.layout is target.layout):
        return reasons
    if not source.stores_like(target):
        reasons += [
            f"No setting makes {target} compute the same: {reason}."
            for condition, reason in target.document.section("no_parity_when").items()
            if match.holds(condition)
        ]
    for own, other in zip(options_of(source, settings), options_of(target, settings)):
        value = known[own.name]
        if not other.can_be(value, known):
            reasons.append(
                f"{target} cannot express {own.name} = {value}, so its model computes otherwise."
            )
        elif not own.can_be(value, known):
            reasons.append(
                f"The model of {source} does not obey {own.name} = {value}, but that of {target} "
                "does, so the two compute otherwise."
            )
    unknown = unknown_keys(source, match.config, settings, known)
    return reasons + about_unknown_keys(unknown, "The config", flags.options.harmless)
