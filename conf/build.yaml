defaults:
  - quiet_hydra
  - _self_
  - graph: hetionet
  - dataset: medmcqa
  - backbone: minilm   # finds similarly worded questions
  - teacher: null      # words the questions; templates do by default

kind: counterfactual   # from `graph`; explanation, from `dataset`; or use, which adds probes to `edits`
edits: null            # a file, a folder or a dataset such as medcf
out: ???               # a new folder
cases: 1000
seed: 0
data: data             # the folder in which presets look for your copies of datasets and graphs
templates: null        # a YAML file that gives relations a question and a rephrase
text_pool: 3000        # further questions of a split, among which the most similar is sought
rotate:
  width: 32
  epochs: 30
