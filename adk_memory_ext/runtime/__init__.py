"""What the package needs of the process: threads, deadlines and tracing."""
