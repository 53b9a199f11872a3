"""The Observatory API: credentials, the client, and the collection of hosted evidence."""
