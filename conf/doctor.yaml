defaults:
  - quiet_hydra
  - _self_
  - cluster: local

probe: knowsweep_editing.commands.doctor.tiny_edit
seconds: 90          # how long the nodes have to answer
out: null            # with `submit`: where the job is remembered
