"""How a user opens an output: the calls, as a report's `loader` holds them, and their lines."""

import re
import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..common.errors import MappingError
from ..common.records import Config, Json
from . import catalogue
from .known_model import KnownModel
from .libraries import Library, described, library_of, patch_of

_PATH = "{path}"  # stands for the output in a loader's `lines`
_PARTS = ("model", "tokenizer", "processor")


class Holdings(NamedTuple):
    """What a folder holds beside its weights."""

    has_tokenizer: bool
    medium: str | None  # what its preprocessor takes, if it has one
    is_narrow: bool = False  # its config names a dtype below float32


def lines_of(loader: Json, path: str) -> list[str]:
    """Return the lines that open the output at `path`."""
    if "lines" in loader:
        quoted = shlex.quote if loader["language"] == "shell" else repr
        file = f"{path.rstrip('/')}/{loader['file']}" if loader["file"] else path
        lines = [line.replace(_PATH, quoted(file)) for line in loader["lines"]]
        return [*(lines_of(loader["preparer"], path) if loader.get("preparer") else ()), *lines]
    imports: dict[str, list[str]] = {}
    calls = {}
    for part in filter(loader.get, _PARTS):
        package, _, name = loader[part].rpartition(":")
        imports.setdefault(package or loader["package"], []).append(name)
        more = loader["arguments"].items() if part == "model" else ()
        arguments = ", ".join([repr(path), *(f"{key}={value!r}" for key, value in more)])
        calls[part] = f"{name}.{loader['method']}({arguments})"
    lines = [f"from {package} import {', '.join(names)}" for package, names in imports.items()]
    processor = calls.pop("processor", None)
    lines += [f"{', '.join(calls)} = {', '.join(calls.values())}"] if calls else []
    lines += [f"processor = {processor}"] if processor else []
    return [*loader["patch"], *lines, *loader["finish"]]


def preparer_of(library: Library, holdings: Holdings) -> Json:
    """Return the calls that open a folder's tokenizer and its preprocessor, but no model."""
    about = library.about
    return {
        "library": library.name,
        "package": about["package"],
        "method": about["method"],
        "patch": list(about.get("patch", ())),
        "model": None,
        "arguments": {},
        "tokenizer": about["tokenizer"] if holdings.has_tokenizer else None,
        "processor": about.section("processors").get(holdings.medium or ""),
        "finish": [],
    }


def loader_of(known: KnownModel, weights: str, holdings: Holdings) -> Json | None:
    """Return the calls that open a folder of the target's layout, whose weights are `weights`."""
    variant = known.target
    if (library := library_of(variant)) is None or not library.reads(weights):
        return None
    about, head = library.about, variant.head
    kind = variant.architecture.document.section("inputs").get("kind")
    auto = about["auto"].get(f"{kind} {head}", about["auto"].get(head))
    auto = variant.document.get("auto_class", auto and about.get("auto_prefix", "") + auto)
    more = {} if holdings.has_tokenizer else about.section("without_tokenizer").section(auto)
    return {
        **preparer_of(library, holdings),
        "patch": patch_of(variant),
        "model": auto or variant.worded(variant.document["model"]).partition(":")[2],
        "arguments": {
            **about.section("arguments"),
            **variant.document.section("loader_arguments"),
            **(about.section("if_narrow") if holdings.is_narrow else {}),
            **more,
        },
        "finish": [
            *about.get("finish", ()),
            *variant.document.get("loader_lines", ()),
            *variant.adjustments(known.settings()),
        ],
    }


def by_lines(library: str, lines: Iterable[str], file: str = "", language: str = "python") -> Json:
    """Return a loader that is no call of `from_pretrained`. `file` lies in the output's folder."""
    return {"library": library, "language": language, "lines": list(lines), "file": file}


def loader_of_a_graph(file: str, holdings: Holdings) -> Json:
    """Return the lines that run an exported graph, after those that open what lies beside it."""
    about = described()["graphs"]
    loader = by_lines(about["name"], about["lines"], file)
    if holdings.has_tokenizer or holdings.medium:
        library = Library(about["preparers"], described()["libraries"][about["preparers"]])
        loader["preparer"] = preparer_of(library, holdings)
    return loader


def loader_of_a_written_model(framework: str, file: str) -> Json:
    """Return the lines that load the model whose code --write-model has put into `file`."""
    lines = ["import runpy", f"model = runpy.run_path({_PATH})['load']()"]
    return by_lines(framework, lines, file)


def loader_of_a_package(known: KnownModel, format: str) -> Json:
    """Return the lines that open a model which was saved whole, with its code."""
    about = described()["packages"][format]
    adjustments = [] if about["is_a_graph"] else known.target.adjustments(known.settings())
    return by_lines(about["name"], [*about["lines"], *adjustments])


def loader_of_a_pipeline() -> Json:
    """Return the lines that open a pipeline's folder."""
    about = described()["pipelines"]
    return by_lines(about["name"], about["lines"])


def claimed_class(config: Config) -> str | None:
    """Return the class that a config names, as `PACKAGE:NAME`, if the catalogue has its type."""
    for package, about in described()["claims"].items():
        named = config.get(about["class"])
        named = named[0] if isinstance(named, list) and named else named
        is_a_name = isinstance(named, str) and re.fullmatch(r"[A-Za-z]\w*", named, re.ASCII)
        # With `auto_map`, the class is the repository's own.
        if (
            is_a_name
            and not config.get("auto_map")
            and config.get(about["type"]) in catalogue.types_of(package)
        ):
            return f"{package}:{named}"
    return None


def loader_by_claims(config: Config, weights: str, holdings: Holdings) -> Json | None:
    """Return the calls that open a folder under the class that its own config names."""
    package, _, name = (claimed_class(config) or "").partition(":")
    about = described()["claims"].get(package)
    if not about or weights not in about["weights"]:
        return None
    if "lines" in about:
        return by_lines(package, [line.replace("{class}", name) for line in about["lines"]])
    library = Library(package, described()["libraries"][package])
    return {**preparer_of(library, holdings), "model": name}


def loader_by_constructor(known: KnownModel, format: str, file: str) -> Json | None:
    """Return the lines that build a library's model from its arguments, and fill it."""
    variant, settings = known.target, known.settings()
    declared = variant.declared
    about = described()["constructors"].get(declared.model.partition(".")[0].partition(":")[0])
    is_plain = not (declared.config_class or declared.load_names or declared.setup)
    if not (about and format in about["fill"] and is_plain and variant.layout.is_built_in):
        return None
    try:
        if known.assumed_settings() or not settings.evaluate(declared.builds_if):
            return None
        code = _Code()
        call = {"call": variant.model_name(settings), "arguments": declared.arguments}
        lines = [f"model = {code.of(settings.filled(call))}"]
        for name, value in settings.filled(dict(declared.attributes)).items():
            lines.append(f"model.{name} = {code.of(value)}")
    except MappingError:
        return None
    lines = [about["import"], *code.imports, *lines, about["fill"][format], about["finish"]]
    return by_lines(about["name"], lines, file)


class _Code:
    """Writes a mapping file's values as Python, and collects the imports that this needs."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    @property
    def imports(self) -> list[str]:
        """One line for each module."""
        return [f"from {module} import {', '.join(names)}" for module, names in self._names.items()]

    def of(self, value: Any) -> str:
        """Return the expression for a value, in which `@name` imports and `{call: name}` calls."""
        if isinstance(value, dict) and "call" in value:
            arguments = [self.of(item) for item in value.get("positional", ())]
            arguments += [f"{k}={self.of(v)}" for k, v in value.get("arguments", {}).items()]
            return f"{self.of('@' + value['call'])}({', '.join(arguments)})"
        if isinstance(value, str) and re.fullmatch(r"@[\w.]+:\w+", value):
            module, _, name = value[1:].partition(":")
            if name not in self._names.setdefault(module, []):
                self._names[module].append(name)
            return name
        return repr(value)
