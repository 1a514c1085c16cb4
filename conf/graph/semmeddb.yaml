# SemMedDB's PREDICATION table, as CSV.
defaults: [sample, _self_]

name: semmeddb
format: semmeddb
path: ${data}/semmeddb
