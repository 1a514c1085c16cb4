defaults: [rome, _self_]

_target_: knowsweep_editing.editors.alphaedit.AlphaEdit
name: alphaedit
depth: 0.14
span: 5
prefixes: 5
null_threshold: 0.02 # directions of the covariance with a smaller eigenvalue may change
ridge: 10
