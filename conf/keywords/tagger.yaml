# The entities of any token classifier.
defaults: [phrases, _self_]

extractor: tagger
tagger:
  path: ???
  dtype: fp32
