"""Tables of generated rows, their files, and what an engine must answer once it has loaded them."""
