# A control: frozen text and the same block, which sees only the null concept.
defaults: [cma, _self_]

name: text_only
concepts: none
