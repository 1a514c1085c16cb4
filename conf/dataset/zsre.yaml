defaults: [sample, _self_]

name: zsre
path: ???            # your copy, in any of its published layouts
