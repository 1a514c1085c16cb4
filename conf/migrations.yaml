# What earlier releases stored, in today's terms. Run folders and saved edits are opened through this.

# The classes that have moved, by their earlier names.
moved:
  knowsweep_editing.editors.rome.Memit: knowsweep_editing.editors.memit.Memit
