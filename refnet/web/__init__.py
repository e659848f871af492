"""The server, and three pages: the report, the comparison and the chat. A page is one file that needs no network."""
