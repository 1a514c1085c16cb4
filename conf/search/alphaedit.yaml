# @package _global_
defaults:
  - custom@search
  - spaces@search.space: alphaedit
  - override /editor: alphaedit
