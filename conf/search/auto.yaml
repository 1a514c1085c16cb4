# Each editor of the sweep is searched over its own space.
defaults:
  - custom
  - spaces@spaces.lora: lora
  - _self_

space: ${.spaces.${editor.name}}
spaces:
  none: {}
  medlasa: ${.lora}
  medlasa_paper: ${.lora}
