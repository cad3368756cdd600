"""Results as a page: one offline HTML file, or Markdown."""
