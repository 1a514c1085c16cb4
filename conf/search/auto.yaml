# Each editor of the sweep is searched over its own space.
defaults:
  - custom
  - spaces@spaces.lora: lora
  - spaces@spaces.ft: ft
  - spaces@spaces.rome: rome
  - spaces@spaces.memit: memit
  - spaces@spaces.mend: mend
  - spaces@spaces.alphaedit: alphaedit
  - spaces@spaces.grace: grace
  - spaces@spaces.ike: ike
  - spaces@spaces.scoped: scoped
  - _self_

space: ${.spaces.${editor.name}}
spaces:
  none: {}
  medlasa: ${.lora}
  medlasa_paper: ${.lora}
