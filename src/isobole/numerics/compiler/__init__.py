"""All that imports Numba. Its private names are used here, so its version is capped."""
