# @package _global_
defaults:
  - custom@search
  - spaces@search.space: mend
  - override /editor: mend
