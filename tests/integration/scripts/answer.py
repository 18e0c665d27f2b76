"""Runs the lines that conversions printed, and then asks each model as its users would.

It imports nothing of weightferry's. A job has `lines`, `library`, `task`, and `sample`, which is a
list of texts or the path of a picture or a sound. An output with no preprocessor gets the arrays of
`prepared`. The answer, and what the model was fed, go into the file `result`.
"""

import importlib
import inspect
import json
import sys
import wave

import numpy as np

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
    "mindcv": "mindspore.Tensor",
    "torchvision": "torch.tensor",
}
WRITTEN = {
    "Paddle": "paddle.to_tensor",
    "OneFlow": "oneflow.tensor",
    "MindSpore": "mindspore.Tensor",
    "Keras 3": "numpy.asarray",
    "Flax NNX": "numpy.asarray",
}
TENSORS.update(WRITTEN)


def array(tensor):
    tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
    return np.asarray(tensor.numpy() if hasattr(tensor, "numpy") else tensor)


def read(path):
    if path.endswith(".wav"):
        with wave.open(path) as sound:
            assert (sound.getframerate(), sound.getnchannels()) == (16000, 1)
            return np.frombuffer(sound.readframes(-1), "i2").astype("f4") / 32768
    return importlib.import_module("PIL.Image").open(path).convert("RGB")


class Loaded:
    def __init__(self, job):
        self.made = {}
        exec("\n".join(job["lines"]), self.made)
        self.job, self.library, self.task, self.sample = (
            job, job["library"], job["task"], job["sample"]
        )  # fmt: skip
        self.model, self.tokenizer, self.processor, self.run = map(
            self.made.get, ("model", "tokenizer", "processor", "run")
        )
        if self.library == "transformers":
            self.model.float()

    def tensors(self, arrays):
        module, _, function = TENSORS.get(self.library, "numpy.asarray").partition(".")
        make = getattr(importlib.import_module(module), function)
        return {name: make(np.asarray(values)) for name, values in arrays.items()}

    def prepared(self):
        if isinstance(self.sample, list):
            given = self.tokenizer(*self.sample)
            return {name: np.array([ids]) for name, ids in given.items() if name != "position_ids"}
        if self.processor is None:
            return {"pixel_values": np.load(self.job["prepared"])["pixel_values"]}
        rate = {"sampling_rate": 16000} if self.sample.endswith(".wav") else {}
        given = self.processor(read(self.sample), **rate)
        return {name: np.stack(list(map(array, rows))) for name, rows in given.items()}

    def first_output(self, inputs):
        if self.run:
            return next(iter(self.run(**inputs).values()))
        if self.library in ("paddle.vision", "flowvision", "mindcv", "torchvision"):
            return array(self.model(*self.tensors(inputs).values()))
        if self.library in ("Keras", "TensorFlow"):  # a preset's model, saved whole
            return array(self.model(inputs["pixel_values"].transpose(0, 2, 3, 1)))
        result = self.model(**self.tensors(inputs))
        return array(result if hasattr(result, "shape") else result[0])

    def step_by_step(self, logits_after, start):
        tokens = list(start)
        for _ in range(STEPS):
            tokens.append(int(logits_after(np.array([tokens]))[0, -1].argmax()))
            if self.task != "transcribe" and tokens[-1] == self.tokenizer.eos_token_id:
                break
        return np.array(tokens[len(start) :])

    def generated(self, inputs):
        if self.run and self.task == "continue":
            return self.step_by_step(
                lambda ids: self.first_output({"input_ids": ids, "attention_mask": 0 * ids + 1}),
                inputs["input_ids"][0].tolist(),
            )
        if self.run or self.task == "transcribe":
            return self.step_by_step(
                lambda ids: self.first_output({**inputs, "decoder_input_ids": ids}),
                TRANSCRIBE if self.task == "transcribe" else [0],
            )
        given = {**self.tensors(inputs), "max_new_tokens": STEPS}
        if self.library == "PaddleNLP":
            return array(self.model.generate(**given, decode_strategy="greedy_search")[0])[0]
        result = self.model.generate(**given, do_sample=False)
        tokens = array(result if hasattr(result, "shape") else result.sequences)[0]
        return tokens[inputs["input_ids"].shape[1] if self.task == "continue" else 1 :]

    def answer(self):
        fed = self.prepared()
        if self.task not in ("continue", "translate", "transcribe"):
            return {**fed, "answer": self.first_output(fed)}
        tokens = self.generated(fed)
        if self.task == "transcribe":
            return {**fed, "answer": tokens, "tokens": tokens}
        # Libraries differ in what follows the end.
        text = self.tokenizer.decode(tokens.tolist(), skip_special_tokens=True)
        return {**fed, "text": text, "tokens": tokens}


class Written(Loaded):
    """A model of --write-model. It gets the source's prepared arrays, and has no `generate`."""

    def first_output(self, inputs):
        methods = (getattr(self.model, name, None) for name in ("construct", "forward", "call"))
        names = inspect.signature(next(filter(None, methods), self.model)).parameters
        taken = {name: inputs[name] for name in names if name != "training"}
        return array(next(iter(self.model(**self.tensors(taken)).values())))

    def answer(self):
        fed = dict(np.load(self.job["prepared"]))
        *_, tokens = (fed.pop(name, None) for name in ("answer", "text", "tokens"))
        if tokens is None:
            return {**fed, "answer": self.first_output(fed)}
        starts = {"translate": [0], "transcribe": TRANSCRIBE}
        start = starts.get(self.task) or fed["input_ids"][0].tolist()
        ids = np.array([start])
        for _ in tokens:
            given = {**fed, "decoder_input_ids": ids}
            if self.task == "continue":
                given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
            ids = np.append(ids, self.first_output(given)[:, -1:].argmax(-1), 1)
        return {"tokens": ids[0, len(start) :]}


class Preset(Loaded):
    """Its tasks take raw texts and pictures."""

    def answer(self):
        if self.task == "translate":
            return {"text": str(self.model.generate(self.sample[0], max_length=STEPS + 1))}
        return {"answer": self.of_texts() if isinstance(self.sample, list) else self.of_a_file()}

    def of_texts(self):
        model, tokenizer = self.model, self.tokenizer
        if self.task != "embed":
            segments = tuple([text] for text in self.sample)
            return array(model(model.preprocessor(segments, y=None)))  # or a pair is x and y
        words = np.asarray(tokenizer(self.sample[0]))
        ids = np.array([[tokenizer.start_token_id, *words, tokenizer.end_token_id]])
        inputs = {"token_ids": ids, "padding_mask": np.ones_like(ids), "segment_ids": 0 * ids}
        return array(model(inputs)["sequence_output"])

    def of_a_file(self):
        model, sample = self.model, np.asarray(read(self.sample))[None]
        if self.task == "classify":
            return model.predict(sample, verbose=0)
        if self.task == "features":
            return array(model({"images": self.processor(sample)}))

        def logits_after(ids):
            inputs = {"decoder_token_ids": ids, "decoder_padding_mask": np.ones_like(ids)}
            states = model({"encoder_features": array(self.processor(sample)), **inputs})
            return array(model.token_embedding(states["decoder_sequence_output"], reverse=True))

        return self.step_by_step(logits_after, TRANSCRIBE)


for job in json.loads(sys.argv[1]):
    kind = {"KerasHub": Preset, **dict.fromkeys(WRITTEN, Written)}.get(job["library"], Loaded)
    np.savez(job["result"], **kind(job).answer())
