# @package _global_
defaults:
  - custom@search
  - spaces@search.space: rome
  - override /editor: rome
