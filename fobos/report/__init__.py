"""Words, figures and the HTML page for an assessment."""
