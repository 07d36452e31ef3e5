"""Read-only access to the files of DeepSeek Harness and its plugins."""
