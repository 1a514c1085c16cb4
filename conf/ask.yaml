defaults: [quiet_hydra, _self_]

edit: null           # a saved edit
prompt: null         # one or a list, or a file as questions=; the edit's own by default
max_tokens: 200

model: null          # or a saved fusion model or student
question: null
options: null
questions: null      # or a file of them
answers: null        # as dataset.answers, if that file needs it
out: null            # fusion: the picture; explanation.png by default
semrep: null         # fusion: SemRep's output for the questions, if the model links with it
context: null        # a student of imported contexts: the question's own
teacher:
  url: null          # a student of an endpoint: the address, which is never taken from the file
  limits:
    dollars: 5.0     # over all uses of `ask`

backbone:            # as the file's manifest has them, unless given
  path: null
  dtype: null
  gpus: null
  architectures: null
answerers:           # by the label in the file's metadata
  knowsweep_edit: knowsweep_editing.commands.ask.ask
  knowsweep_fusion: knowsweep_fusion.api.ask
  knowsweep_student: knowsweep_distill.api.ask
