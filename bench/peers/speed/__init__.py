"""One module for each family, with `listed(threads)` and `drawn(rng, threads)`, which give `Case`s."""
