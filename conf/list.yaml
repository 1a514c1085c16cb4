defaults: [quiet_hydra, _self_]

edit: ???            # a saved edit
