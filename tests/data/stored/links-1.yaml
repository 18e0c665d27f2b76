# Made by `weightferry mappings learn`. Use it as `convert SRC DST --mapping FILE`.
version: 1
source: torch
target: paddle
outputs: [[0, 0]]
sizes:
  heads: {value: 2}
links:
  - {to: "blocks.{i}.all.weight", from: ["blocks.{i}.q.weight", "blocks.{i}.k.weight", "blocks.{i}.v.weight"], groups: heads, combine: join, write: "a b -> b a", learnt_on: [8, 8]}
  - {to: "blocks.{i}.all.bias", from: ["blocks.{i}.q.bias", "blocks.{i}.k.bias", "blocks.{i}.v.bias"], groups: heads, combine: join, learnt_on: [8]}
  - {to: "blocks.{i}.mix.weight", from: "blocks.{i}.out.weight", write: "a b -> b a"}
  - {to: "blocks.{i}.mix.bias", from: "blocks.{i}.out.bias"}
  - {to: head.weight, from: head.weight, write: "a b -> b a"}
  - {to: head.bias, from: head.bias}
