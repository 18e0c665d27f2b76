# What `weightferry envs install` builds. Each list of steps runs in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
torch:
  python: ["3.11", "3.12", "3.13", "3.10"]
  steps:
    - {with: pip, install: [torch==2.13.0]}  # pip honours a machine's own choice of CPU or CUDA build
    - install: [numpy, safetensors, "transformers>=5.27,<5.28", onnx, onnxruntime, onnxscript, pillow]
    - install: [--no-deps, torchvision==0.28.0, timm==1.0.32]
paddle:
  python: ["3.11", "3.10", "3.12"]
  steps:
    - install: [paddlepaddle==3.3.1, paddlenlp==3.0.0b4, aistudio-sdk==0.2.6, pyarrow<21, datasets<4, numpy<2, setuptools]
    - install: [opencv-python-headless<4.11, numpy<2, prettytable, ujson, scikit-learn, easydict, gast, faiss-cpu<1.12]
    - install: [--no-deps, paddleclas==2.6.0]
tensorflow:
  python: ["3.11", "3.12", "3.13"]
  steps:
    - install:
        - tensorflow-cpu==2.22.*; platform_machine == 'x86_64'
        - tensorflow==2.22.*; platform_machine != 'x86_64'
        - tf-keras==2.22.*
        - keras<3.16
        - transformers==4.57.6
        - kagglehub
        - regex
    - install: [--no-deps, keras-hub==0.32.*]
oneflow:
  python: ["3.10"]  # its wheels stop there
  steps:
    # Even on a CPU it loads cuDNN and cuBLAS.
    - install: [oneflow==0.9.0, numpy<1.24, protobuf<4, setuptools<80, wheel, nvidia-cudnn-cu11<9, nvidia-cublas-cu11, boto3, regex]
    - install: [--no-build-isolation, flowvision==0.2.1, numpy<1.24]
    - install: [--no-deps, pytorch-pretrained-bert==0.6.2]
mindspore:
  python: ["3.11", "3.10", "3.12"]
  steps:
    - install: [mindspore==2.10.*, numpy<2, scipy<1.16, protobuf>=7.34, setuptools, mindcv==0.3.0, transformers==4.57.1, omegaconf, trampoline, sentencepiece]
    - install: [--no-deps, mindone==0.5.0]
