# @package _global_
defaults:
  - custom@search
  - spaces@search.space: memit
  - override /editor: memit
