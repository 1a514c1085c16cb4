defaults: [meditron-7b-medlasa]
