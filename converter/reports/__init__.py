"""Results as text, JUnit XML, Markdown, HTML and CSV."""
