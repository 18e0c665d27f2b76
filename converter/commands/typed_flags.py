"""Spells options as the flags of a command that a report suggests."""

from ..options import Options, Trait, as_flag, names_with


def typed_flags(options: Options) -> list[str]:
    """Return the flags that `verify` needs to plan alike."""
    words: list[str] = []
    for name, value in options.changes().items():
        if name not in names_with(Trait.NO_VERIFY):
            flag = as_flag(name)
            for word in value if isinstance(value, tuple) else [value]:
                words += [flag] if word is True else [flag, word]
    return words
