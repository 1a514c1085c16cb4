kind: endpoint
url: ???             # such as http://127.0.0.1:8000/v1; a key is read from OPENAI_API_KEY
model: ???
max_tokens: 1000
limits:
  concurrency: 8
  requests_per_minute: 500
  tokens_per_minute: null  # reckoned as four bytes each, plus max_tokens
  retries: 6
  timeout_seconds: 300
  dollars: 5.0       # for the run folder, over all its commands
  input_price: 10.0  # dollars for a million tokens; high on purpose, so set your provider's
  output_price: 30.0
