"""The editing task: change one fact in a language model, and measure what else moved."""
