# The META folder of a licensed UMLS release.
defaults: [sample, _self_]

name: umls
format: umls
path: ${data}/umls
