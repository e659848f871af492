"""The encoder, the layers that it shares with the decoder, the heads that are not the paper's, and the optimiser."""
