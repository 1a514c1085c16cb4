"""The fusion model: its inputs, its network and its saved form."""
