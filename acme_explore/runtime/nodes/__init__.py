"""The program's nodes. Each runs unchanged over either transport."""
