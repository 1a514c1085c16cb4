defaults: [sample, _self_]

name: counterfact
path: null           # your copy, in any of its published layouts
