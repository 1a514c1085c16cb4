# @package _global_
defaults:
  - lora
  - override /editor: medlasa
