"""The graph encoder: GraphSAGE on name embeddings, trained by link prediction."""
