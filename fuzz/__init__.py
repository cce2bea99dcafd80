"""Coverage-guided fuzzing of all that reads bytes from a server. Run it with `make fuzz`."""
