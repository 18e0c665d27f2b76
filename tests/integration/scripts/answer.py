"""Runs the lines that a conversion printed, and then asks the model as its users would.

It imports nothing of weightferry's. The job is JSON: `lines`, `library`, `task`, and `sample`, which
is a list of texts or the path of a picture or a sound. An output with no preprocessor of its own
gets the arrays of `prepared`. The answer, and what the model was fed, go into the file `result`.
"""

import importlib
import json
import sys
import wave

import numpy as np

JOB = json.loads(sys.argv[1])
LIBRARY, TASK, SAMPLE = JOB["library"], JOB["task"], JOB["sample"]
STEPS = 10
TRANSCRIBE = [50258, 50259, 50359, 50363]  # Whisper's start, in English and with no timestamps
# The function that makes each library's tensors of arrays.
TENSORS = {
    "transformers": "torch.tensor",
    "transformers for TensorFlow": "tensorflow.constant",
    "PaddleNLP": "paddle.to_tensor",
    "paddle.vision": "paddle.to_tensor",
    "flowvision": "oneflow.tensor",
    "mindone": "mindspore.Tensor",
}
exec("\n".join(JOB["lines"]), made := {})
model, tokenizer, processor = (made.get(name) for name in ("model", "tokenizer", "processor"))
if LIBRARY == "transformers":
    model.float().requires_grad_(False)


def tensors(arrays):
    module, _, function = TENSORS.get(LIBRARY, "numpy.asarray").partition(".")
    make = getattr(importlib.import_module(module), function)
    return {name: make(np.asarray(values)) for name, values in arrays.items()}


def array(tensor):
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


def raw_sample():
    if SAMPLE.endswith(".wav"):
        with wave.open(SAMPLE) as sound:
            assert (sound.getframerate(), sound.getnchannels()) == (16000, 1)
            return np.frombuffer(sound.readframes(-1), "i2").astype("f4") / 32768
    return importlib.import_module("PIL.Image").open(SAMPLE).convert("RGB")


def prepared():
    if isinstance(SAMPLE, list):
        given = tokenizer(*SAMPLE)
        return {name: np.array([ids]) for name, ids in given.items() if name != "position_ids"}
    if processor is None:
        return {"pixel_values": np.load(JOB["prepared"])["pixel_values"]}
    rate = {"sampling_rate": 16000} if SAMPLE.endswith(".wav") else {}
    return {
        name: np.stack(list(map(array, rows)))
        for name, rows in processor(raw_sample(), **rate).items()
    }


def first_output(inputs):
    if LIBRARY == "ONNX Runtime":
        return next(iter(made["run"](**inputs).values()))
    if LIBRARY in ("paddle.vision", "flowvision"):
        return array(model(*tensors(inputs).values()))
    result = model(**tensors(inputs))
    return array(result if hasattr(result, "shape") else result[0])


def step_by_step(logits_after, start):
    tokens = list(start)
    for _ in range(STEPS):
        tokens.append(int(logits_after(np.array([tokens]))[0, -1].argmax()))
    return np.array(tokens[len(start) :])


def generated(inputs):
    if LIBRARY == "ONNX Runtime" and TASK == "continue":
        return step_by_step(
            lambda ids: first_output({"input_ids": ids, "attention_mask": np.ones_like(ids)}),
            inputs["input_ids"][0].tolist(),
        )
    if LIBRARY == "ONNX Runtime" or TASK == "transcribe":
        start = TRANSCRIBE if TASK == "transcribe" else [0]
        return step_by_step(lambda ids: first_output({**inputs, "decoder_input_ids": ids}), start)
    if LIBRARY == "PaddleNLP":
        result = model.generate(
            **tensors(inputs), max_new_tokens=STEPS, decode_strategy="greedy_search"
        )
        return array(result[0])[0]
    result = model.generate(**tensors(inputs), max_new_tokens=STEPS, do_sample=False)
    tokens = array(result if hasattr(result, "shape") else result.sequences)[0]
    return tokens[inputs["input_ids"].shape[1] if TASK == "continue" else 1 :]


def by_a_preset():
    """Its tasks take raw texts and pictures."""
    if TASK == "translate":
        return np.asarray(tokenizer(model.generate(SAMPLE[0], max_length=STEPS + 1)))
    if TASK == "embed":
        ids = np.array(
            [[tokenizer.start_token_id, *np.asarray(tokenizer(SAMPLE[0])), tokenizer.end_token_id]]
        )
        inputs = {"token_ids": ids, "padding_mask": np.ones_like(ids), "segment_ids": 0 * ids}
        return array(model(inputs)["sequence_output"])
    if isinstance(SAMPLE, list):
        return model.predict(tuple([text] for text in SAMPLE) if SAMPLE[1:] else SAMPLE, verbose=0)
    sample = np.asarray(raw_sample())[None]
    if TASK == "classify":
        return model.predict(sample, verbose=0)
    if TASK == "features":
        return array(model({"images": processor(sample)}))

    def logits_after(ids):
        inputs = {"decoder_token_ids": ids, "decoder_padding_mask": np.ones_like(ids)}
        states = model({"encoder_features": processor(sample), **inputs})["decoder_sequence_output"]
        return array(model.token_embedding(states, reverse=True))

    return step_by_step(logits_after, TRANSCRIBE)


if LIBRARY == "KerasHub":
    fed, answer = {}, by_a_preset()
else:
    fed = prepared()
    answer = (
        generated(fed) if TASK in ("continue", "translate", "transcribe") else first_output(fed)
    )
more = {}
if TASK in ("continue", "translate"):  # libraries differ in what follows the end
    ids = answer.tolist()
    is_a_preset = LIBRARY == "KerasHub"
    more["text"] = str(
        tokenizer.detokenize(ids)
        if is_a_preset
        else tokenizer.decode(ids, skip_special_tokens=True)
    )
np.savez(JOB["result"], answer=answer, **more, **fed)
