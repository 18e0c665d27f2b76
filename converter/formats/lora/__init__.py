"""LoRA adapters, as PEFT, PaddleNLP, diffusers and kohya's scripts save them."""
