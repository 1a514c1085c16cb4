# @package _global_
defaults:
  - custom@search
  - spaces@search.space: lora
  - override /editor: lora
