extractor: phrases
send: keywords       # or as many words, as random_words or one random_span
share: 1.0           # of the keywords, drawn at random
seed: 0
vocabulary: medical  # what may be sent; general adds everyday English
