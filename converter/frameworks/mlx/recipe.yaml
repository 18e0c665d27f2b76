# What `weightferry envs install mlx` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13", "3.10"]
steps:
  - install:
      - mlx==0.32.*; sys_platform == 'darwin'
      - mlx[cpu]==0.32.*; sys_platform != 'darwin'
      - mlx-lm==0.32.*
checks: [from mlx_lm.models import llama]
cuda:
  remark: Its models run on the CPU here.
