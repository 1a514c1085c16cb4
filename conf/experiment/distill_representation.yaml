# @package _global_
# Zhang et al. 2023: keywords against as many random words, and a random span.
save_model: false
experiment:
  grid:
    - keywords.send=keywords,random_words,random_span
    - dataset.train_limit=1000
    - seed=0,1,2
    - dataset.split=test
  rows: keywords.send
  compare: keywords
  metrics: [accuracy, teacher_accuracy, privacy_budget, keywords_bits_per_character, keywords_bits_per_token]
