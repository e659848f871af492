"""Fast forms of operations whose meaning is fixed. They know nothing of RefNet, and tests hold them to plain forms."""
