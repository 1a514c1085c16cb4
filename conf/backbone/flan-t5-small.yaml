defaults: [custom, _self_]

path: google/flan-t5-small
