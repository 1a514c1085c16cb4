# @package _global_
defaults:
  - custom@search
  - spaces@search.space: ft
  - override /editor: ft
