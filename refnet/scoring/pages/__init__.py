"""The report, the comparison and the chat. Each is one file that needs no network, made of the files in this folder."""
