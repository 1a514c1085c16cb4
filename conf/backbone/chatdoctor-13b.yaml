defaults: [custom, _self_]

path: ???            # your copy, saved as safetensors
dtype: fp16
