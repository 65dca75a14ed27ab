"""From a folder of Markdown, text and HTML to passages that know where they stand."""
