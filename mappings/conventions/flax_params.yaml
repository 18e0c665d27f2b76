# transformers 4's Flax models. They are Linen's, but a file holds their `params` with no key above.
version: 1
extends: flax
family: flax
imports: ["transformers:Flax"]
kinds: {}
