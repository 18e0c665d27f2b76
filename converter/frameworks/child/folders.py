"""Opens a model's folder with a library's own loader, and uses it as that library's users do."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .building import executed, resolve
from .messages import Reply

Opened = tuple[Any, list[str], list[str]]  # a model, its missing keys and its unexpected ones


class OpensFolders:
    """A runner overrides `opened` where its libraries do not report as transformers does."""

    def use_device(self, device: str) -> None:
        """Before a model is built or run."""

    def open_folder(self, folder: str, loader: dict[str, Any]) -> Reply:
        """The classes that came of it, and the tensors that do not fit."""
        self.use_device("cpu")
        try:
            executed(loader["patch"])
            opened, tokenizer = _opener(loader, "model"), None
            model, missing, unexpected = self.opened(
                partial(opened, folder, **loader["arguments"]), folder
            )
            if loader["tokenizer"]:
                tokenizer = _opener(loader, "tokenizer")(folder)
                tokenizer("Weights cross the river.")
        except ImportError as error:
            return {"lacks": error.name or "a package that it needs"}
        return {
            "model": type(model).__name__,
            "tokenizer": None if tokenizer is None else type(tokenizer).__name__,
            "missing": sorted(missing),
            "unexpected": sorted(unexpected),
        }

    def opened(self, load: Callable[..., Any], folder: str) -> Opened:
        """Call a library's loader. This is how transformers says what did not fit."""
        model, report = load(output_loading_info=True, trust_remote_code=False)
        return model, list(report["missing_keys"]), list(report["unexpected_keys"])

    def continued(self, module: Any, inputs: Any, count: int, keywords: dict[str, Any]) -> Any:
        """Return the tokens that `generate` adds to a prompt, as transformers gives them."""
        result = module.generate(**inputs, max_new_tokens=count, **keywords)
        start = 1 if module.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        return getattr(result, "sequences", result)[0, start:]


def _opener(loader: dict[str, Any], part: str) -> Any:
    """Return the method that opens one part. Its class is the library's, or names its package."""
    name = loader[part] if ":" in loader[part] else f"{loader['package']}:{loader[part]}"
    return resolve(f"{name}.{loader['method']}")
