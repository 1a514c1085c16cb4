defaults: [custom, _self_]

path: HuggingFaceTB/SmolLM2-360M-Instruct
