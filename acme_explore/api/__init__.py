"""The public functions. Each command of the `acme-explore` program calls one of them."""
