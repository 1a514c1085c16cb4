# Each editor of the sweep is searched over its own space.
defaults:
  - custom
  - spaces@spaces.lora: lora
  - spaces@spaces.ft: ft
  - spaces@spaces.rome: rome
  - spaces@spaces.memit: memit
  - spaces@spaces.mend: mend
  - _self_

space: ${.spaces.${editor.name}}
spaces:
  none: {}
  medlasa: ${.lora}
  medlasa_paper: ${.lora}
