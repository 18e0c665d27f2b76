# What `weightferry envs install tensorflow` builds. The steps run in order. Versions are pinned
# because several of these libraries break with the newest release of a dependency.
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
      - sentencepiece
      - pillow
      - soundfile
  - install: [--no-deps, keras-hub==0.32.*]
checks: ["import keras_hub; from transformers import TFBertModel"]
# With --gpu, the first build that suits the driver and the GPU takes the place of `replaces`.
cuda:
  replaces: [tensorflow-cpu, tensorflow]
  builds:
    - {cuda: "12", driver: 525, capabilities: [6.0, 12.1], install: ["tensorflow[and-cuda]==2.22.*"]}
