# What `weightferry envs install oneflow` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.10"]  # its wheels stop there
steps:
  # Even on a CPU it loads cuDNN and cuBLAS.
  - install: [oneflow==0.9.0, numpy<1.24, protobuf<4, setuptools<80, wheel, nvidia-cudnn-cu11<9, nvidia-cublas-cu11, boto3, regex]
  - install: [--no-build-isolation, flowvision==0.2.1, numpy<1.24]
  - install: [--no-deps, pytorch-pretrained-bert==0.6.2]
cuda:
  remark: Its only build has code for GPUs of compute capability 6.0 to 8.x. Beside a newer one, it uses the CPU.
