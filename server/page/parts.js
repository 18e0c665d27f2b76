// The files that may go with a source, by the names of their parts in a form.

export const PARTS = {
  like: { title: "Template", about: "A fresh save of the target's model. It sets the names and the format.", takesFolder: true },
  merge_lora: { title: "Adapter", about: "A LoRA adapter to merge: its weights with their config.", takesFolder: true },
  reference: { title: "Reference", about: "A .wfref from weightferry record, to verify against." },
  mapping: { title: "Mapping file", about: "Your own rules or pairs, in YAML." },
  plan: { title: "Saved plan", about: "A plan to follow, from an earlier conversion." },
  mask: { title: "Masks", about: "Pruning masks to multiply into the weights.", takesFolder: true, isRare: true },
  optimizer: { title: "Optimizer", about: "Its state, if that was saved apart, to resume training.", takesFolder: true, isRare: true },
  inputs: { title: "Inputs", about: "An .npz of the arrays that a check feeds the models.", isRare: true },
  image: { title: "Picture", about: "A sample that a check gives to both preprocessors and models.", isRare: true },
  audio: { title: "Recording", about: "A sample of sound for the same, as WAV or FLAC.", isRare: true },
};
