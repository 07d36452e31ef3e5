"""Work of several runs: reviews, batches and plans."""
