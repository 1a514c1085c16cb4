defaults: [custom, _self_]

path: sentence-transformers/all-MiniLM-L6-v2
