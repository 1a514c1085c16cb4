# @package _global_
defaults:
  - custom@search
  - spaces@search.space: scoped
  - override /editor: scoped
