# An LLM that marks generated answers. It is sent each question, its right answers and the model's.
defaults:
  - /teacher/endpoint@_here_
  - _self_

max_tokens: 8
