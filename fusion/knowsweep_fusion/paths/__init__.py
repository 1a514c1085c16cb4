"""The path model: a linear score of an option's words, of similar training questions, and of typed paths."""
