"""Serves requests as child/start.py does, but with a runner that a test has changed."""

import json
import os
import runpy
import sys

start = runpy.run_path(sys.argv[-2])  # the two last arguments are weightferry's own
FRAMEWORK = sys.argv[-1]


def real_runner(framework=FRAMEWORK):
    return start["_runner"](framework)


def log(event):
    with open(os.environ["PRETEND_LOG"], "a") as file:
        card = os.environ.get("CUDA_VISIBLE_DEVICES", "")
        print(json.dumps([FRAMEWORK, event, card.rpartition("-")[2]]), file=file)


def serve(make_runner):
    start["serve"](make_runner)
