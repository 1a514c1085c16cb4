defaults: [phrases, _self_]

extractor: scispacy
pipeline: en_core_sci_sm
