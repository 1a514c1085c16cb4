defaults: [custom, _self_]

path: HuggingFaceTB/SmolLM2-135M
