"""The reports of `mappings list`, `show`, `check` and `infer`."""

from __future__ import annotations

from ..common.report import Report
from ..common.text import plural, table


class Findings(Report):
    """What `mappings check` found."""

    def lines(self) -> list[str]:
        verdict = plural(len(self["problems"]), "problem") if self["problems"] else "No problems"
        return [*self["problems"], f"{verdict} in {plural(len(self['checked']), 'file')}."]


class Listing(Report):
    """Every architecture, with its layouts."""

    def lines(self) -> list[str]:
        lines = []
        for name, entry in self["architectures"].items():
            lines.append(f"{name}: {entry['about']}")
            lines += table(
                [
                    [
                        layout,
                        about["convention"],
                        f"default for {', '.join(about['default_for'])}"
                        if about["default_for"]
                        else "",
                    ]
                    for layout, about in entry["layouts"].items()
                ]
            )
        return lines


class Description(Report):
    """Each tensor's name in each layout of one architecture."""

    def lines(self) -> list[str]:
        lines = [
            f"{self['architecture']}: {self['about']}",
            f"Settings: {', '.join(self['settings'])}",
        ]
        for name, layout in self["layouts"].items():
            lines += [
                "",
                f"{self['architecture']}/{name} ({layout['convention']}; heads "
                f"{', '.join(layout['heads'])})",
                f"  {layout['file']}",
            ]
            lines += table(
                [[" + ".join(t["holds"]), t["name"], t["as"]] for t in layout["tensors"]]
            )
            lines += [f"  ignores {glob}: {reason}" for glob, reason in layout["ignores"].items()]
            lines += [f"  note: {note}" for note in layout["agreement"]]
        return lines


class Inferred(Report):
    """Its text is the mapping file itself."""

    def lines(self) -> list[str]:
        return list(self["mapping"].splitlines())
