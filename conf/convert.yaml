defaults: [quiet_hydra, _self_]

hparams: ???         # one of EasyEdit's YAML files
out: ???             # the preset to write, such as presets/editor/mine.yaml
