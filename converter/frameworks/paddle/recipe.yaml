# What `weightferry envs install paddle` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
python: ["3.11", "3.10", "3.12"]
steps:
  - install: [paddlepaddle==3.3.1, paddlenlp==3.0.0b4, aistudio-sdk==0.2.6, pyarrow<21, datasets<4, numpy<2, setuptools]
  - install: [opencv-python-headless<4.11, numpy<2, prettytable, ujson, scikit-learn, easydict, gast, faiss-cpu<1.12]
  - install: [transformers==4.55.4, omegaconf, numpy<2]  # for PaddleFormers, beside PaddleNLP's tokenizers
  - install: [--no-deps, paddleclas==2.6.0, paddleformers==1.0.0]
