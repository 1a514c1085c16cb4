# Any ontology in the OBO format.
defaults: [sample, _self_]

name: obo
format: obo
path: ${data}/obo
