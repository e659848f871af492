"""A pretrained encoder of BERT's family: its files, its pieces, its layers and answer head, and what it has read."""
