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
  - install: [--no-deps, keras-hub==0.32.*]
