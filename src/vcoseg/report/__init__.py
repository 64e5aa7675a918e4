"""HTML reports, video previews, and the summary sentences that the CLI shares with them."""
