# What `weightferry envs install jax` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13"]
steps:
  # transformers 4's T5 passes `a_min` to `jax.numpy.clip`, which JAX 0.10 no longer takes.
  - install: [jax==0.9.*, flax==0.12.*, orbax-checkpoint==0.12.*, transformers==4.57.6, sentencepiece, pillow, soundfile]
checks: [from transformers import FlaxT5Model]
# With --gpu, the first build that suits the driver and the GPU takes the place of `replaces`.
cuda:
  replaces: []
  builds:
    - {cuda: "13", driver: 580, capabilities: [7.5, 12.1], install: ["jax[cuda13]==0.9.*"]}
    - {cuda: "12", driver: 525, capabilities: [5.2, 12.1], install: ["jax[cuda12]==0.9.*"]}
