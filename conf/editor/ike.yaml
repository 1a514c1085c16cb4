_target_: knowsweep_editing.editors.ike.Ike
name: ike
demonstrations: 8
train_cases: 1000
encoder:
  path: sentence-transformers/all-MiniLM-L6-v2
