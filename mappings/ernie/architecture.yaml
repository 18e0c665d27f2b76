version: 1
extends: bert
about: ERNIE 1.0 to 3.0
model_types: [ernie]
typical: "False"  # without its task embeddings or its prefix, only a config tells it from BERT
modules:
  embeddings.task: {kind: embedding, shape: [task_types, hidden], optional: true}
config: {model_type: ernie}
config_keys: {task_type_vocab_size: task_types, use_task_id: has_tasks}
formulas: {has_tasks: has('embeddings.task')}
options: {task_id: {usual: 0, matters_if: has_tasks}}
harmless: [enable_recompute]
