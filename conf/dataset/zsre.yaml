defaults: [sample, _self_]

name: zsre
path: null           # your copy, in any of its published layouts
