"""Times a written Paddle model and a library's, in turns in one process. Prints both medians."""

import json
import runpy
import statistics
import sys
import time

import paddle

kind, written = sys.argv[1], runpy.run_path(sys.argv[2])["load"]()
if kind == "resnet":
    peer, inputs = paddle.vision.models.resnet50(), {"pixel_values": paddle.randn([4, 3, 224, 224])}
    calls = lambda: written(**inputs), lambda: peer(inputs["pixel_values"])
else:
    from paddlenlp.transformers import BertConfig, BertForMaskedLM

    peer, ids = BertForMaskedLM(BertConfig()), paddle.randint(1000, 9000, [4, 128])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    calls = lambda: written(**inputs), lambda: peer(**inputs)
peer.eval()
seconds = [], []
with paddle.no_grad():
    for _ in range(8):
        for call, own in zip(calls, seconds):
            started = time.perf_counter()
            call()
            own.append(time.perf_counter() - started)
print("RESULT", json.dumps([statistics.median(own[1:]) for own in seconds]))
