# The same student with no context, and so with no teacher.
defaults: [ftc, _self_]

name: sft
context: none
