lr: 2.0e-6
epochs: 10
