defaults: [sample, _self_]

name: counterfact
path: ???            # your copy, in any of its published layouts
