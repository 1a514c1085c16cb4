# A control: another question's concepts.
defaults: [cma, _self_]

name: shuffled
concepts: shuffled
