"""Reading and writing: tables and records in any format, splits, hashes and the artefact cache."""
