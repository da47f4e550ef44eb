"""Run files, and importing other tools' traces into them."""
