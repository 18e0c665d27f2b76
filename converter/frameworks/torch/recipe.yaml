# What `weightferry envs install torch` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13", "3.10"]
steps:
  - {with: pip, install: [torch==2.13.0]}  # pip honours a machine's own choice of CPU or CUDA build
  - install: [numpy, safetensors, "transformers>=5.27,<5.28", diffusers==0.43.*, onnx, onnxruntime, onnxscript, pillow]
  - install: [--no-deps, torchvision==0.28.0, timm==1.0.32]
# With --gpu, the first build that suits the driver and the card takes the place of `replaces`.
cuda:
  replaces: [torch]
  builds:
    - {cuda: "13.0", driver: 580, capabilities: [7.5, 12.1], with: uv, install: [torch==2.13.0]}
    - cuda: "12.6"
      driver: 525
      capabilities: [5.0, 9.0]
      origin: PyTorch's own index, which uv knows as the backend cu126
      with: uv
      install: [--torch-backend=cu126, torch==2.13.0, torchvision==0.28.0]
