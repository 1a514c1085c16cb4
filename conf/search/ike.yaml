# @package _global_
defaults:
  - custom@search
  - spaces@search.space: ike
  - override /editor: ike
