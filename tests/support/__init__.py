"""What several test files share: ways to make inputs, and plain implementations to check answers against."""
