defaults: [custom, _self_]

path: HuggingFaceTB/SmolLM2-1.7B-Instruct
