name: scispacy
pipeline: en_core_sci_sm
threshold: 0.9
