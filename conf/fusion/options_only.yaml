# A control: the options without the question.
defaults: [cma, _self_]

name: options_only
question: false
