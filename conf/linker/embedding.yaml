# Aliases and abbreviations. An option with neither takes the nearest name by the text encoder.
name: embedding
threshold: 0.6       # the least cosine
