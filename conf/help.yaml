# By primary config and group: the shipped presets that `--help` lists, as shell patterns.
# A group that is not named here is listed whole, and a user's own presets always are.
edit:
  backbone: &decoders
    [custom, biomedlm, chatdoctor*, gpt*, llama*, medgemma*, meditron*, mistral*, qwen*, smollm*]
  dataset: [counterfact, "*bench", medcf, medfe, mquake, qaedit, sample, wiki*, zsre]
  search: [auto, custom]
  experiment: [compare, editing_*, rome_table]
trace:
  backbone: *decoders
build:
  backbone: &encoders [custom, "*bert*", minilm]
  dataset: &questions ["*qa", mmlu, questions]
fuse:
  backbone: *encoders
  dataset: *questions
  search: [fusion, questions]
  experiment: [fusion_*]
distill:
  backbone: [custom, "*bert*", minilm, "*t5*", biomedlm, gpt2*]
  dataset: *questions
  search: [questions]
  experiment: [distill_*]
