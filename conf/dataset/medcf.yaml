# Xu et al., CIKM 2024. The authors state no licence, so the files are downloaded and not shipped.
name: medcf
path: null
split: valid
limit: null
instruction: ""
max_target_tokens: 200
url: https://raw.githubusercontent.com/quqxui/MedLaSA/6cc1ec1703103454be393dac066e86b5cb0b0a9b/MedCF
checksums:
  train: 55a780c14d7709b39ea73548ebff434062165b66df5bcd554a6013237da2336c
  valid: 5f86243108eb3406144ef898c7b299b132b749d1720bafd296b627ba8a3245fc
  test: 6c14f471352dab5af72322e12652580904f1ccc9327d6fba62338bf23c40a243
