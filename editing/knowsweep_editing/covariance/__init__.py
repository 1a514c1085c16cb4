"""The covariance of an MLP's keys, the text that it is measured on, and the algebra that uses it."""
