defaults:
  - training
  - _self_
  - backbone: minilm
  - dataset: questions
  - student: ftc
  - teacher: smollm2-1.7b
  - keywords: phrases
  - graph: sample
  - optional tuned/questions@training: ${dataset}
  - optional tuned/students@training: ${backbone}
  - sweep

training:
  epochs: 100
  batch: 8
  warmup_steps: null # 200, or 3% of all steps if that is fewer
  weight_decay: 0.0
dry_run: false       # show what the teacher would be sent, and stop there
demonstrations: medical  # medical, general or a JSON file
structured_replies: true # hold the teacher to the layout of the demonstrations
screen:              # the gate's second layer, behind the vocabulary
  enabled: true
  path: dslim/bert-base-NER
  dtype: fp32
bits:                # the language model that measures how predictable the keywords are
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: fp32
  weights: safetensors
  questions: 64      # the first that are scored
task: knowsweep_distill.task.DistillTask
