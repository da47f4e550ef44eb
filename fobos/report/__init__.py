"""Results as words, tables, figures and HTML pages."""
