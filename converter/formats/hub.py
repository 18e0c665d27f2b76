"""`hf://OWNER/MODEL[@REVISION][/PATH]`: fetches one set of weights, with its small files."""

from __future__ import annotations

import os
import re

from ..core.errors import SourceError, UsageError, missing_extra
from .model_folder import COMPANIONS, MODEL_FILES
from .shards import SHARD


def download(url: str) -> str:
    """The local path of what `url` names, in the hub's own cache."""
    match = re.fullmatch(r"hf://([\w.-]+/[\w.-]+)(?:@([\w.-]+))?(?:/(.*))?", url)
    if match is None or ".." in url.split("/"):
        raise UsageError(f"{url}: it does not name a model.", "Write hf://OWNER/MODEL.")
    try:
        import huggingface_hub as hub
    except ImportError:
        raise missing_extra("An hf:// source", "hub") from None
    model, revision, path = match[1], match[2], (match[3] or "").strip("/")
    try:
        try:
            files = hub.HfApi().list_repo_files(model, revision=revision)
        except Exception as error:
            try:
                cached = hub.snapshot_download(
                    model, revision=revision, local_files_only=True, allow_patterns=[]
                )
            except Exception:
                raise error from None
            return os.path.join(cached, path)
        folder = path.rpartition("/")[0] if path in files else path
        prefix = f"{folder}/" if folder else ""
        names = [file[len(prefix) :] for file in files if file.startswith(prefix)]
        wanted = _weights(names, path[len(prefix) :] if path in files else "")
        if not wanted:
            raise SourceError(
                f"{url}: it holds no weights under a usual name.",
                f"Name the file: hf://{model}/FILE. It holds: {', '.join(files[:20])}",
            )
        for name in [*(name for name in names if name in COMPANIONS), *wanted]:
            local = hub.hf_hub_download(model, prefix + name, revision=revision)
    except SourceError:
        raise
    except Exception as error:  # the hub client passes on its HTTP library's own errors
        raise SourceError(
            f"{url}: cannot download it: {str(error).strip().splitlines()[0]}",
            "Check the name and the connection. A private or gated model needs HF_TOKEN.",
        ) from None
    return os.path.join(os.path.dirname(local), path[len(prefix) :] if path in files else "")


def _weights(names: list[str], named: str) -> list[str]:
    for choice in [named] if named else MODEL_FILES:
        if choice in names:
            stem, _, suffix = choice.removesuffix(".index.json").rpartition(".")
            shards = [
                n
                for n in names
                if (m := SHARD.fullmatch(n)) and (m[1], m[4]) == (stem, f".{suffix}")
            ]
            return [choice, *(shards if choice.endswith(".index.json") else [])]
    return []
