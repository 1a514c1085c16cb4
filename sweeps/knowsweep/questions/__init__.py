"""Multiple-choice questions, and training a model to answer them."""
