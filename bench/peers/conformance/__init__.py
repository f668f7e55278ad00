"""One module for each family, with `checks(rng, small)`, which gives `Check`s and `Finding`s."""
