editor:
  demonstrations: choice(0, 2, 4, 8, 16)
