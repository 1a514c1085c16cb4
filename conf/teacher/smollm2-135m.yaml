# For tests. It knows too little to help a student.
defaults: [local, _self_]

path: HuggingFaceTB/SmolLM2-135M-Instruct
max_tokens: 400
batch: 64
