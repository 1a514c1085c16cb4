defaults: [sweep, _self_]

task: tests.toy.Toy
x: 0
y: 0
split: valid
cases: 3
shard_cases: 1
noise: 0
sleep: 0
fault: null
model: a
gpus: {}
weights: null
data: null
diary: null
wandb: {mode: disabled}
