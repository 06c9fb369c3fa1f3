"""All that is stored or folded. Each subject has its events, its state and its fold."""
