"""Valid inputs, ways to damage them, and a child process that tries the results."""
