"""Turns texts, pictures and sound into a model's inputs, with a library's own classes."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .building import executed
from .messages import Reply

_MOST = 5  # of a tokenizer's special tokens, and of its added ones, for one sample
_LONGEST_SIDE, _MOST_SECONDS = 1024, 30  # of what is kept of a user's picture or recording


class Preparing:
    """The requests. `lines` define `tokenizer`, `processor` or both."""

    def tokenize(self, lines: list[str], texts: list[str], adds_special: bool) -> Reply:
        """What a tokenizer makes of each text. `adds_special` adds one of its own tokens."""
        tokenizer = executed(lines)["tokenizer"]
        if hasattr(tokenizer, "from_preset"):  # it adds no special tokens, and knows no pairs
            plain = [np.asarray(tokenizer(text)).tolist() for text in texts]
            return {"class": type(tokenizer).__name__, "texts": texts, "made": {"plain": plain}}
        added = sorted(tokenizer.get_added_vocab()) if adds_special else []
        if adds_special and (special := {*tokenizer.all_special_tokens[:_MOST], *added[-_MOST:]}):
            # With no spaces: releases of transformers disagree on those beside a special token.
            texts = [*texts, "and".join(sorted(special))]
        pair = tokenizer(texts[0], texts[1])
        made = {
            "plain": [tokenizer(text, add_special_tokens=False)["input_ids"] for text in texts],
            "ids": [tokenizer(text)["input_ids"] for text in texts],
            "inputs": list(pair.keys()),
            "pair": pair["input_ids"],
            "pair_types": pair.get("token_type_ids"),
            "chat": _as_a_chat(tokenizer, texts[0]),
        }
        return {"class": type(tokenizer).__name__, "texts": texts, "made": made}

    def preprocess(self, lines: list[str], samples: str, rate: int | None, result: str) -> Reply:
        """Save the array that a preprocessor makes of each picture, or of each recording."""
        processor, made, name = executed(lines)["processor"], [], ""
        for values in np.load(samples).values():
            if hasattr(processor, "compute_dtype"):  # a preset's layer, which puts channels last
                given = {"": np.moveaxis(np.asarray(processor(values[None])), -1, 1)}
            elif rate:
                given = processor(values, sampling_rate=rate)
            else:
                given = processor(importlib.import_module("PIL.Image").fromarray(values))
            name = next(key for key in given if "mask" not in key)
            made.append(np.asarray(given[name][0], "f4")[None])
        np.savez(result, *made)
        return {"class": type(processor).__name__, "input": name}

    def read_image(self, path: str, result: str) -> Reply:
        """Save a picture upright, as RGB bytes."""
        with importlib.import_module("PIL.Image").open(path) as stored:
            image = importlib.import_module("PIL.ImageOps").exif_transpose(stored).convert("RGB")
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        np.save(result, np.asarray(image))
        return {}

    def read_audio(self, path: str, rate: int, result: str) -> Reply:
        """Save the start of a recording, in one channel and at this sampling rate."""
        with importlib.import_module("soundfile").SoundFile(path) as file:
            wave = file.read(_MOST_SECONDS * file.samplerate, always_2d=True).mean(1)
            times = np.arange(0, len(wave), file.samplerate / rate)
        np.save(result, np.interp(times, np.arange(len(wave)), wave).astype("f4"))
        return {}


def _as_a_chat(tokenizer: Any, text: str) -> str | None:
    """None where the tokenizer has no template, or one that wants other messages."""
    try:
        messages = [{"role": "user", "content": text}]
        made = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    except Exception:
        return None
    return str(made)
