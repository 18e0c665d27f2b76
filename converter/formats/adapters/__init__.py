"""LoRA adapters, as PEFT and PaddleNLP save them."""
