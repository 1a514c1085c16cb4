# The method as the paper's text gives it; `medlasa` follows the authors' released code.
defaults: [medlasa, _self_]

name: medlasa_paper
floor: 0
isolation: sever
stop_token: false
