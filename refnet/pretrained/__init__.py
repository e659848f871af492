"""A pretrained BERT-style encoder: its files, its word pieces, and what it makes of an example."""
