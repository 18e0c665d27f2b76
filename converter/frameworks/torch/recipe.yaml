# What `weightferry envs install torch` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.12", "3.13", "3.10"]
steps:
  # pip honours a machine's own choice of CPU or CUDA build.
  - {with: pip, install: [torch==2.13.0, torchvision==0.28.0]}
  # Where that choice covers torch alone, take the build that torchvision's is made for.
  - install: [torch===2.13.0]
    unless: &nms import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
  - install: [numpy, safetensors, "transformers>=5.27,<5.28", diffusers==0.43.*, onnx, onnxruntime, onnxscript, pillow, soundfile]
  - install: [--no-deps, timm==1.0.32]
checks: [*nms, from transformers import BertModel]
# With --gpu, the first build that suits the driver and the GPU takes the place of `replaces`.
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
