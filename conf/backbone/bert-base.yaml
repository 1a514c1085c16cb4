defaults: [custom, _self_]

path: google-bert/bert-base-uncased
