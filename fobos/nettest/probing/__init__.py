"""The test in the robust probing model: see docs/method.md."""
