"""What a core is fed: API words, shares, and the recipes that choose the data."""
