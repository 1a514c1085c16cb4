defaults: [custom, _self_]

path: google/medgemma-4b-it
dtype: bf16          # it overflows in fp16
