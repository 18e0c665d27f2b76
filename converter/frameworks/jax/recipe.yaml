# What `weightferry envs install jax` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13"]
steps:
  - install: [jax==0.10.*, flax==0.12.*, orbax-checkpoint==0.12.*, transformers==4.57.6, sentencepiece]
