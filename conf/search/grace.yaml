# @package _global_
defaults:
  - custom@search
  - spaces@search.space: grace
  - override /editor: grace
