_target_: knowsweep_editing.editors.none.NoEditor
name: none
