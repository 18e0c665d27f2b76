# What `weightferry envs install paddle` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.10", "3.12"]
steps:
  - install: [paddlepaddle==3.3.1, paddlenlp==3.0.0b4, aistudio-sdk==0.2.6, pyarrow<21, datasets<4, numpy<2, setuptools, soundfile]
  - install: [opencv-python-headless<4.11, numpy<2, prettytable, ujson, scikit-learn, easydict, gast, faiss-cpu<1.12]
  - install: [transformers==4.55.4, omegaconf, numpy<2]  # for PaddleFormers, beside PaddleNLP's tokenizers
  - install: [--no-deps, paddleclas==2.6.0, paddleformers==1.0.0]
checks: [from paddlenlp.transformers import BertModel]
# With --gpu, the first build that suits the driver and the GPU takes the place of `replaces`.
cuda:
  replaces: [paddlepaddle]
  builds:
    - cuda: "12.9"
      driver: 575
      capabilities: [7.5, 12.1]
      origin: &own Paddle's own site, since the usual index has no paddlepaddle-gpu past 2.6
      with: pip
      install: [paddlepaddle-gpu==3.3.1, --index-url=https://www.paddlepaddle.org.cn/packages/stable/cu129/]
    - cuda: "12.6"
      driver: 550
      capabilities: [6.1, 9.0]
      origin: *own
      with: pip
      install: [paddlepaddle-gpu==3.3.1, --index-url=https://www.paddlepaddle.org.cn/packages/stable/cu126/]
    - cuda: "11.8"
      driver: 450
      capabilities: [6.1, 8.9]
      origin: *own
      with: pip
      install: [paddlepaddle-gpu==3.3.1, --index-url=https://www.paddlepaddle.org.cn/packages/stable/cu118/]
