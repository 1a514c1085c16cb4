"""An edited model behind an OpenAI-compatible chat endpoint."""
