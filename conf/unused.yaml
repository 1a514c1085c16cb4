# By primary config: a setting or section, and the conditions under any of which nothing reads it.
# Such a setting is refused on the command line, unless some trial of the sweep does read it.
sweep:
  cluster.runs: [without submit]
  search.prune: [search.sampler=gp]
  wandb.cases: [wandb.mode=disabled]
  wandb.entity: [wandb.mode=disabled]
  wandb.host: [wandb.mode=disabled]
  wandb.patience_seconds: [wandb.mode!=online]
  wandb.project: [wandb.mode=disabled]
doctor:
  cluster.autoscaling: [in this command]
  cluster.runs: [in this command]
  out: [without submit]
edit:
  sequence: [mode!=sequential]
  scored_cases: [mode=single]
  editor.corpus: [editor.covariance_tokens=0]
  editor.depth: [editor.layers!=null]
  editor.profile_cases: [editor.scale_rank=false, editor.random_profile!=null]
  editor.isolation: &drawn [editor.random_profile!=null]
  editor.noise: *drawn
  editor.noise_samples: *drawn
  editor.tracing: *drawn
  editor.traced: *drawn
  editor.window: [editor.isolation=sever, editor.random_profile!=null]
trace:
  window: [isolation=sever]
export:
  backbone: [format=peft]
build:
  backbone.architectures: [in this command]
  dataset: [kind!=explanation]
  edits: [kind!=use]
  cases: [kind=use]
  text_pool: [kind=use]
  graph: &no_graph [kind!=counterfactual]
  rotate: *no_graph
  templates: *no_graph
fuse:
  backbone.architectures: [in this command]
  graph: &no_concepts [fusion.concepts=none, fusion.hops=null]
  linker: *no_concepts
  graph_encoder: [fusion.concepts=none, fusion.hops=null, fusion.hops=1, fusion.hops=2]
  fusion.max_concepts: *no_concepts
  fusion.neighbours: *no_concepts
  fusion.nodes: *no_concepts
  fusion.rewired: *no_concepts
  training.backbone_lr: [fusion.unfreeze=0]
distill:
  backbone.architectures: [in this command]
  teacher: [student.context=none and teacher.kind!=imported]  # imported contexts are part of the protocol
  bits: &no_teacher [student.context=none, teacher.kind=imported]
  demonstrations: *no_teacher
  graph: *no_teacher
  keywords: *no_teacher
  screen: [teacher.kind=imported]
  screen.path: &unscreened [screen.enabled=false, student.context=none]
  screen.dtype: *unscreened
  student.lora_alpha: [student.lora_rank=0]
