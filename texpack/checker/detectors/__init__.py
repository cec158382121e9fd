"""Each detector listens to the machine's events, and knows one kind of fault."""
