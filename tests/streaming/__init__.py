"""Streaming jobs, what Hadoop made of them, and the means to ask it again."""
