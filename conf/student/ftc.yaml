# Fine-tuning with keyword-prompted context (Zhang et al. 2023).
name: ftc
context: all         # all, overall, specific or none
relations: true      # keep the sentence that relates each option to the context
only_when_right: false
max_tokens: null     # 512, or for T5 1,024 a passage
dropout: 0.1         # before an option scorer's head
lora_rank: 0         # 0 trains every weight
lora_alpha: 16
