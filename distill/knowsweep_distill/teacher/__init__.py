"""From a question to its context: the prompt, the teacher's reply and its parsing."""
