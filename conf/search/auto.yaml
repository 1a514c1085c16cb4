# @package _global_
# Each editor of the sweep is searched over the `search_space` in its own preset.
defaults: [custom@search, _self_]

editor:
  search_space: {}
search:
  space:
    editor: ${editor.search_space}
