# What the tasks that train on questions share.
data: data           # the folder in which presets look for your copies of datasets and graphs
transfer: {}         # further datasets for the trained model to answer
save_model: true
training:
  lr: 5.0e-5
  backbone_lr: null  # for pretrained weights; lr by default
  patience: 5        # epochs after warm-up without a better validation accuracy; null keeps the last
  accumulate: 1      # passes that a process splits its share of a batch into
  clip: 1.0
  precision: fp32    # bf16 and fp16 are mixed precision
  processes: 1       # workers that train one model together
