"""The students: their data, their models and their saved form."""
