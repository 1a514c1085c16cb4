# Each editor of the sweep is searched over the `search_space` in its own preset.
defaults: [custom, _self_]

space:
  editor: ${oc.select:editor.search_space,{}}
