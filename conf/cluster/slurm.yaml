# For `knowsweep submit`. CPUs, GPUs and memory are for each node.
kind: slurm
nodes: 1
cpus: 8
gpus: 1
memory_gb: null
minutes: 240
partition: null
account: null
requeues: 10         # how often to go back into the queue at the time limit
options: {}          # further sbatch options, such as {qos: long, exclusive: true}
