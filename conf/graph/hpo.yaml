# The Human Phenotype Ontology with its diseases (Gargano et al. 2024). A copy is installed with knowsweep.
defaults: [sample, _self_]

name: hpo
format: hpo
