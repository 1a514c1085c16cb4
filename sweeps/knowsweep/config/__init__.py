"""From a command line to plain configs. This is the only package that knows Hydra and OmegaConf."""
