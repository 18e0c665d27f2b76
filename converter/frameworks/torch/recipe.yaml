# What `weightferry envs install torch` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13", "3.10"]
steps:
  - {with: pip, install: [torch==2.13.0]}  # pip honours a machine's own choice of CPU or CUDA build
  - install: [numpy, safetensors, "transformers>=5.27,<5.28", diffusers==0.43.*, onnx, onnxruntime, onnxscript, pillow]
  - install: [--no-deps, torchvision==0.28.0, timm==1.0.32]
