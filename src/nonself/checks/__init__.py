"""The errors that nonself raises, and checks of settings."""
