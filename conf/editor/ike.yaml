_target_: knowsweep_editing.editors.ike.Ike
name: ike
demonstrations: 8    # the paper has 32
train_cases: 1000    # where they come from
encoder:
  path: sentence-transformers/all-MiniLM-L6-v2
search_space:
  demonstrations: choice(0, 2, 4, 8, 16)
