defaults: [rome, _self_]

_target_: knowsweep_editing.editors.rome.Memit
name: memit
depth: 0.14
span: 5
prefixes: 5
covariance_weight: 15000
