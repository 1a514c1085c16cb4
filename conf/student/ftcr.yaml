# A training question loses its context when the teacher got it wrong.
defaults: [ftc, _self_]

name: ftcr
only_when_right: true
