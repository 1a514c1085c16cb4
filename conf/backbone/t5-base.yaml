defaults: [custom, _self_]

path: google-t5/t5-base
