"""The reports of `mappings list`, `show`, `check` and `infer`."""

import textwrap
from typing import Any

from ..common.records import Json
from ..common.report import Report
from ..common.text import plural, table

_VERDICTS = {True: "tested by forward parity", False: "untested"}
_INDENTED: dict[str, Any] = {
    "initial_indent": "  ",
    "subsequent_indent": "  ",
    "break_on_hyphens": False,
}


class Findings(Report):
    """What `mappings check` found."""

    def lines(self) -> list[str]:
        verdict = plural(len(self["problems"]), "problem") if self["problems"] else "No problems"
        return [*self["problems"], f"{verdict} in {plural(len(self['checked']), 'file')}."]


class Listing(Report):
    """The architectures with their layouts, then the catalogue. A search lists its types too."""

    def lines(self) -> list[str]:
        lines = []
        for name, entry in self["architectures"].items():
            lines.append(f"{name}: {entry['about']}")
            lines += table([_layout_row(*layout) for layout in entry["layouts"].items()])
        for library, about in self["catalogue"].items():
            if types := about["types"]:
                count = plural(len(types), "model type")
                lines.append(f"{library} {about['version']}: {count}, known by layer kinds")
                if self["search"].strip():
                    lines += textwrap.wrap(", ".join(types), 100, **_INDENTED)
        if not self["search"].strip():
            return [*lines, "`weightferry mappings list WORD` searches all of these."]
        nothing = f"No model has '{self['search']}' in its name."
        if self["search"].count("/") == 1:
            nothing += f" For a model on the hub, write hf://{self['search']}"
        return lines or [nothing]


class Outlook(Report):
    """One model's verdict for each target."""

    def lines(self) -> list[str]:
        rows = []
        for to, verdict in self["targets"].items():
            text = " ".join(verdict["text"].partition(":\n")[0].split())
            rows.append(
                [f"--to {to}", f"It stops: {text}" if verdict["kind"] == "refused" else text]
            )
        return [f"{self['source']}, converted into a folder:", *table(rows)]


def _layout_row(name: str, about: Json) -> list[str]:
    default = f"default for {', '.join(about['default_for'])}" if about["default_for"] else ""
    return [name, about["convention"], _VERDICTS[about["judged"]], default]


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
                f"{', '.join(layout['heads'])}; {_VERDICTS[layout['judged']]})",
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
