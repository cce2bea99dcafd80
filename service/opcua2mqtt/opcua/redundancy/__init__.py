"""A redundant set of servers (Part 4, 6.6.2): which one to read from, and how to get from one to the next."""
