"""The frame that every report shares: one offline HTML file, or Markdown.

All text in a page is plain text, and is escaped on the way out.
"""
