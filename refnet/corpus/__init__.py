"""Raw text to examples."""
