"""Taking up, or closing, the session of an earlier connection or process."""
