"""The modes of the command, a file each."""
