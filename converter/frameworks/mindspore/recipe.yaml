# What `weightferry envs install mindspore` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.10", "3.12"]
steps:
  - install: [mindspore==2.10.*, numpy<2, scipy<1.16, protobuf>=7.34, setuptools, mindcv==0.3.0, transformers==4.57.1, omegaconf, trampoline, sentencepiece]
  - install: [--no-deps, mindone==0.5.0]
