# Xu et al., CIKM 2024. The authors state no licence, so the files are downloaded and not shipped.
name: medfe
path: null
split: valid
limit: null
instruction: "Please provide an explanation for the following fact:"
max_target_tokens: 200
url: https://raw.githubusercontent.com/quqxui/MedLaSA/6cc1ec1703103454be393dac066e86b5cb0b0a9b/MedFE
checksums:
  valid: 218cbcf0c076c59d2a05f9af099fac436af85994dcce64d235a257764679e8b8
  test: 01d452821c7e1e7a4461a10edf6f27393ada22f7469a7268ca0cadd85bb3389f
