"""A screen as it was understood, the models fitted to it, and what is found from both."""
