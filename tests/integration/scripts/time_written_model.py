"""Times a written model and a library's, in turns in one process. Prints both medians.

Keras's models and NNX's are compiled by XLA. NNX's peer is Keras's model on JAX.
"""

import json
import runpy
import statistics
import sys
import time

import numpy as np

target, kind, load = *sys.argv[1:3], runpy.run_path(sys.argv[3])["load"]
random = np.random.default_rng(0)
pictures, ids = (
    random.standard_normal((4, 3, 224, 224), "f4"),
    random.integers(1000, 9000, (4, 128)),
)
texts = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def in_paddle():
    import paddle

    paddle.set_grad_enabled(False)
    if kind == "resnet":
        peer, inputs = paddle.vision.models.resnet50(), [paddle.to_tensor(pictures)]
        named = {"x": inputs[0]}
    else:
        from paddlenlp.transformers import BertConfig, BertForMaskedLM

        peer = BertForMaskedLM(BertConfig())
        named = {name: paddle.to_tensor(values) for name, values in texts.items()}
        inputs = None
    written = load()
    peer.eval()
    return lambda: written(*inputs) if inputs else written(**named), lambda: peer(**named)


def compiled():
    import keras

    if kind == "resnet":
        peer, theirs = keras.applications.ResNet50(weights=None), pictures.transpose(0, 2, 3, 1)
        ours = {"pixel_values": theirs}
    else:
        from keras_hub import models

        peer = models.BertMaskedLM(models.BertBackbone(30522, 12, 12, 768, 3072))
        ours, places = texts, np.indices(ids.shape)[1]
        theirs = dict(zip(("token_ids", "padding_mask", "segment_ids"), texts.values()))
        theirs["mask_positions"] = places
    written = load(channels_last=True)
    peer.compile(jit_compile=True)
    if target == "keras":
        written.compile(jit_compile=True)
        return lambda: written.predict_on_batch(ours), lambda: peer.predict_on_batch(theirs)
    from flax import nnx

    run = nnx.jit(lambda model, inputs: model(**inputs)["logits"])
    return lambda: np.asarray(run(written, ours)), lambda: peer.predict_on_batch(theirs)


calls, seconds = in_paddle() if target == "paddle" else compiled(), ([], [])
for _ in range(8):
    for call, own in zip(calls, seconds):
        started = time.perf_counter()
        call()
        own.append(time.perf_counter() - started)
print("RESULT", json.dumps([statistics.median(own[1:]) for own in seconds]))
