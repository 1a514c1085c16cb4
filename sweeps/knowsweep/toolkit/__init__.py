"""What tasks share: backbones, packed passes, files and the artefact cache."""
