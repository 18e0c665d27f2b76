version: 1
extends: transformers
convention: mindone
default_for: []
model: mindone.transformers:{class}
converts_on_load: true
stand_ins: [avg_pool, batch_norm, conv2d, max_pool]
may_skip: ["*num_batches_tracked"]
may_lack: ["*num_batches_tracked"]
