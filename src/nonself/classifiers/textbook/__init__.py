"""The published immune learners."""
