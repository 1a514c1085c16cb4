"""The graph's side: GraphSAGE trained by link prediction, and the concepts that each input attends to."""
