"""Rules, systems and the engine that runs them."""
