"""Results as a page: one offline HTML file, or Markdown."""

from ripplerec.errors import require_extra


def require_plotting() -> None:
    require_extra("plot", "matplotlib", purpose="An HTML report")
